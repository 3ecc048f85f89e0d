package visits

import (
	"slices"
	"time"

	"admit/internal/queue"
)

// trustFor is a little under the five minutes for which Redis remembers a network.
const trustFor = 270 * time.Second

// network is one that a visit may be used from.
type network struct {
	from queue.Address
	// checked is when Redis last allowed it, or could not be asked.
	checked time.Time
	// used says that there has been a request since.
	used bool
}

// networks are those of one visit. They need the cache's lock.
type networks []network

func (ns networks) find(from queue.Address) *network {
	for i := range ns {
		if ns[i].from.Network() == from.Network() {
			return &ns[i]
		}
	}
	return nil
}

// use notes a request, and reports whether its network is known to be allowed.
func (ns networks) use(from queue.Address, now time.Time) bool {
	n := ns.find(from)
	if n == nil || now.Sub(n.checked) >= trustFor {
		return false
	}
	n.used = true
	return true
}

func (ns *networks) allow(from queue.Address, now time.Time) {
	ns.drop(from)
	*ns = append(slices.DeleteFunc(*ns, func(n network) bool { return now.Sub(n.checked) >= trustFor }), network{from: from, checked: now.Round(0)})
}

func (ns *networks) drop(from queue.Address) {
	*ns = slices.DeleteFunc(*ns, func(n network) bool { return n.from.Network() == from.Network() })
}

// hasSpace applies networks_per_visit while Redis is down, on this node alone.
func (ns networks) hasSpace(from queue.Address, most int, now time.Time) bool {
	others := 0
	for _, n := range ns {
		if n.from.Prefix().Bits() == from.Prefix().Bits() && now.Sub(n.checked) < trustFor {
			others++
		}
	}
	return most == 0 || others < most || ns.find(from) != nil
}
