package callback

import (
	"net/netip"
	"slices"

	"code.dny.dev/ssrf"
)

var (
	// public refuses IANA's special-purpose ranges, and the one public address at which Azure serves its hosts.
	public    = ssrf.New(ssrf.WithDeniedV4Prefixes(netip.MustParsePrefix("168.63.129.16/32")))
	sixToFour = netip.MustParsePrefix("2002::/16")
)

// mayReach reports whether a callback may go to an address: one that is public, or allowed.
// An IPv6 address that stands for an IPv4 one is judged as that.
func mayReach(address netip.Addr, allow []netip.Prefix) bool {
	address = address.Unmap().WithZone("")
	switch raw := address.As16(); {
	case !address.IsValid():
		return false
	case slices.ContainsFunc(allow, func(p netip.Prefix) bool { return p.Contains(address) }):
		return true
	case ssrf.IPv6NAT64Prefix.Contains(address):
		return mayReach(netip.AddrFrom4([4]byte(raw[12:])), allow)
	case sixToFour.Contains(address):
		return mayReach(netip.AddrFrom4([4]byte(raw[2:])), allow)
	}
	return public.SafeAddr(address) == nil
}
