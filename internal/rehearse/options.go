package rehearse

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"admit/internal/config"
)

const maxVisitors = 5_000_000

// Options say what to rehearse. A zero is worked out from the config.
type Options struct {
	Config   string        `env:"CONFIG" placeholder:"FILE" help:"The config to rehearse. By default admit.yaml, or the demonstration if there is none."`
	Demo     bool          `env:"DEMO" help:"Run the one-minute demonstration, in place of a config."`
	Room     string        `env:"ROOM" placeholder:"NAME" help:"The room, by default the only one, or the only one for visitors."`
	Via      string        `env:"VIA" default:"auto" enum:"auto,gate,api" help:"gate or api; by default the gate, if it has a route to the room."`
	Visitors int           `env:"VISITORS" placeholder:"N" help:"The size of the crowd; by default a fifth more than the room can take in the time."`
	Shape    string        `env:"SHAPE" default:"stampede" enum:"stampede,ramp" help:"How they come: stampede or ramp."`
	Over     time.Duration `env:"OVER" placeholder:"TIME" help:"How long the stampede or the ramp takes."`
	For      time.Duration `env:"FOR" placeholder:"TIME" help:"The longest that the rehearsal runs; 5m by default."`
	Visit    time.Duration `env:"VISIT" placeholder:"TIME" help:"The mean length of a visit, or of a job; 30s or 100ms by default."`
	Slowdown float64       `env:"SLOWDOWN" default:"2.5" help:"How many times longer those take in the last quarter, when the shop slows down."`
	Goal     time.Duration `env:"GOAL" placeholder:"TIME" help:"The longest wait that the advice aims for; by default half of the one seen, and at most 10m."`

	Sockets   float64 `env:"SOCKETS" default:"90" placeholder:"PERCENT" help:"Whose page follows its ticket over a WebSocket; ${default} by default."`
	Leavers   float64 `env:"LEAVERS" default:"15" placeholder:"PERCENT" help:"Who gives up: half cancel, half go silent; ${default} by default."`
	Sleepers  float64 `env:"SLEEPERS" default:"5" placeholder:"PERCENT" help:"Who goes silent and comes back; ${default} by default."`
	Reloaders float64 `env:"RELOADERS" default:"10" placeholder:"PERCENT" help:"Who asks afresh instead of polling; ${default} by default."`
	NoCookies float64 `env:"NO_COOKIES" default:"2" placeholder:"PERCENT" help:"Who drops the gate's cookies; ${default} by default."`

	Resellers    int `env:"RESELLERS" placeholder:"N" help:"Addresses that each run a script with many cookie jars, beside the crowd."`
	Jars         int `env:"JARS" placeholder:"N" help:"The cookie jars of each reseller; 700 by default."`
	SharedPasses int `env:"SHARED_PASSES" placeholder:"N" help:"From how many other networks each pass that a reseller wins is tried."`

	Seed   uint64 `env:"SEED" default:"1" help:"The same seed gives the same crowd."`
	Report string `env:"REPORT" default:"rehearsal.html" placeholder:"FILE" help:"Where the report goes; ${default} by default."`
}

// plan is a rehearsal with nothing left open.
type plan struct {
	Options
	cfg  *config.Config
	room *config.Room
	// entrance and exit are the gate's routes to the room. Each may be nil.
	entrance, exit *config.Route
	// sized says that Visitors was not given.
	sized bool
}

func newPlan(o Options) (p *plan, err error) {
	p = &plan{Options: o}
	if err = cmp.Or(o.check(), p.load()); err != nil {
		return nil, err
	}
	if err := p.findRoom(); err != nil {
		return nil, err
	}
	if err := p.findRoutes(); err != nil {
		return nil, err
	}
	p.fillIn()
	return p, nil
}

func (o *Options) check() error {
	shares := []float64{o.Leavers, o.Sleepers, o.Reloaders, o.NoCookies}
	switch {
	case o.Visitors < 0 || o.Visitors > maxVisitors:
		return fmt.Errorf("--visitors is %d; write a number from 1 to %d", o.Visitors, maxVisitors)
	case min(o.Resellers, o.Jars, o.SharedPasses) < 0 || o.Resellers > maxResellers || o.SharedPasses > maxCopies || o.Jars > maxVisitors/max(1, o.Resellers):
		return fmt.Errorf("--resellers is from 0 to %d, --shared-passes from 0 to %d, and all --jars together are at most %d", maxResellers, maxCopies, maxVisitors)
	case o.Resellers == 0 && o.Jars+o.SharedPasses > 0:
		return errors.New("--jars and --shared-passes describe resellers; add --resellers 1")
	case min(o.For, o.Over, o.Visit, o.Goal) < 0:
		return errors.New("--for, --over, --visit and --goal cannot be negative")
	case o.For != 0 && (o.For < time.Second || o.For > 24*time.Hour):
		return fmt.Errorf("--for is %v; write a time from 1s to 24h", o.For)
	case !(o.Slowdown >= 1 && o.Slowdown <= 1000):
		return fmt.Errorf("--slowdown is %v; write a number from 1, for none, to 1000", o.Slowdown)
	case !(o.Sockets >= 0 && o.Sockets <= 100):
		return fmt.Errorf("--sockets is %v; write a percentage from 0 to 100", o.Sockets)
	case !(slices.Min(shares) >= 0 && shares[0]+shares[1]+shares[2]+shares[3] <= 100):
		return errors.New("--leavers, --sleepers, --reloaders and --no-cookies are percentages, and together at most 100")
	}
	return nil
}

func (p *plan) findRoom() error {
	names := slices.Sorted(maps.Keys(p.cfg.Rooms))
	if len(names) == 0 {
		return fmt.Errorf("%s has no room to rehearse; add one, or try --demo", p.Config)
	}
	forVisitors := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.cfg.Rooms[name].HoldsJobs() })
	if len(names) == 1 {
		p.Room = cmp.Or(p.Room, names[0])
	} else if len(forVisitors) == 1 {
		p.Room = cmp.Or(p.Room, forVisitors[0])
	}
	if p.room = p.cfg.Rooms[p.Room]; p.room == nil {
		return fmt.Errorf("say which room of %s to rehearse with --room: %s", cmp.Or(p.Config, "the demonstration"), strings.Join(names, ", "))
	}
	return nil
}

func (p *plan) findRoutes() error {
	if p.cfg.Gate != nil && p.Via != "api" {
		for i := range p.cfg.Gate.Routes {
			switch route := &p.cfg.Gate.Routes[i]; {
			case !slices.Contains(route.Rooms, p.Room) || route.HasConditions():
			case route.Finish:
				p.exit = cmp.Or(p.exit, route)
			case p.entrance == nil || len(route.Methods)+len(route.Rooms) < len(p.entrance.Methods)+len(p.entrance.Rooms):
				p.entrance = route
			}
		}
	}
	switch {
	case p.entrance != nil:
		p.Via = "gate"
	case p.Via == "gate":
		return fmt.Errorf("no route of the gate leads to %s; leave out --via, to use the API", p.Room)
	default:
		p.Via = "api"
	}
	if p.Via == "api" || p.room.HoldsJobs() {
		p.NoCookies = 0
		if p.Resellers > 0 {
			return errors.New("--resellers needs a room for visitors behind the gate: a join with an API key has no address")
		}
	}
	return nil
}

func (p *plan) fillIn() {
	p.For, p.Jars = cmp.Or(p.For, 5*time.Minute), cmp.Or(p.Jars, 700)
	if p.room.HoldsJobs() {
		p.Visit = cmp.Or(p.Visit, 100*time.Millisecond)
	}
	p.Visit = cmp.Or(p.Visit, 30*time.Second)
	p.sized = p.Visitors == 0
	p.Visitors = cmp.Or(p.Visitors, int(min(max(1.2*p.pace()*p.For.Seconds(), 10), 200_000)))
	if p.Shape == "ramp" {
		p.Over = cmp.Or(p.Over, p.For*2/3)
	}
	p.Over = min(p.For, cmp.Or(p.Over, p.For/6))
}

// idle is how long a slot stays taken after a visit's last page.
func (p *plan) idle() time.Duration {
	if p.Via == "gate" && p.exit == nil {
		return p.room.Session.Std()
	}
	return 0
}

// stay is how long a slot is taken on average, before the shop slows down.
func (p *plan) stay() time.Duration {
	if p.room.HoldsJobs() {
		return p.Visit
	}
	return min(p.Visit+p.idle(), p.room.MaxVisit.Std())
}

// pace is how many a second the rate and the cap then let in.
func (p *plan) pace() float64 {
	if p.room.MaxActive == 0 {
		return p.room.Rate.PerSecond()
	}
	return min(p.room.Rate.PerSecond(), float64(p.room.MaxActive)/p.stay().Seconds())
}

// bySubject says that the crowd has subjects, and that the room keeps them apart. Visitors at the gate have none.
func (p *plan) bySubject() bool {
	return (p.room.Fair != "" || p.room.PerSubject != nil) && (p.Via == "api" || p.room.HoldsJobs())
}

// held says that the gate holds a job's request until its turn.
func (p *plan) held() bool { return p.Via == "gate" && p.room.HoldsJobs() && !p.entrance.Async }

// opening is when a room with an opening time opens: amid a stampede, so that there is a draw.
// With resellers it is once all have come, so that their share is that of one whole draw.
func (p *plan) opening() time.Duration {
	switch {
	case p.room.OpensAt.IsZero():
		return 0
	case p.Resellers > 0:
		return min(p.Over+p.Over/4+time.Second, p.For*2/3)
	}
	return min(p.Over/2, p.For/6)
}

// closing is when a room with a closing time closes: after as long as in the config, if that fits.
func (p *plan) closing() time.Duration {
	latest := p.For - p.For/20
	return p.opening() + min(p.room.ClosesAt.Sub(p.room.OpensAt), latest-p.opening())
}

// slowing is when the shop slows down.
func (p *plan) slowing() time.Duration { return p.For * 3 / 4 }

// warm is when the room has seen enough traffic for its estimates to be judged.
func (p *plan) warm() time.Duration { return p.opening() + min(time.Minute, p.For/4) }
