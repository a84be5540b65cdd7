package egress

import (
	"net/netip"
	"sync"
)

// A scope says who can reach an address.
type scope int

const (
	public  scope = iota
	private       // a home or office network
	local         // this machine, its link, or nobody
)

type scopedRange struct {
	netip.Prefix
	scope scope
}

// specialRanges are those that netip has no test for.
var specialRanges = sync.OnceValue(func() []scopedRange {
	return []scopedRange{
		{netip.MustParsePrefix("0.0.0.0/8"), local},
		{netip.MustParsePrefix("100.100.100.200/32"), local}, // a cloud's metadata service
		{netip.MustParsePrefix("168.63.129.16/32"), local},   // another's
		{netip.MustParsePrefix("fd00:ec2::/32"), local},      // and a third's
		{netip.MustParsePrefix("192.0.0.0/24"), local},
		{netip.MustParsePrefix("240.0.0.0/4"), local},
		{netip.MustParsePrefix("::/64"), local},          // IPv4 in obsolete wrappings
		{netip.MustParsePrefix("2001::/32"), local},      // Teredo
		{netip.MustParsePrefix("2002::/16"), local},      // 6to4
		{netip.MustParsePrefix("64:ff9b:1::/48"), local}, // a site's own NAT64
		{netip.MustParsePrefix("100.64.0.0/10"), private},
		{netip.MustParsePrefix("fec0::/10"), private},
	}
})

func scopeOf(ip netip.Addr) scope {
	ip = ip.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(ip) { // NAT64
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	for _, special := range specialRanges() {
		if special.Contains(ip) {
			return special.scope
		}
	}
	switch {
	case !ip.IsGlobalUnicast():
		return local
	case ip.IsPrivate():
		return private
	}
	return public
}
