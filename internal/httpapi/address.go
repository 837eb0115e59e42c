package httpapi

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the networks whose X-Forwarded-For is believed.
type Proxies []netip.Prefix

// client is the address that a call is counted against. An IPv6 host can use any in its /64, so that counts as one.
func (p Proxies) client(r *http.Request) string {
	addr := parseHop(r.RemoteAddr)
	if p.trust(addr) {
		// Each proxy appends its peer. What stands before the nearest stranger is the stranger's invention.
		for _, text := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
			hop := parseHop(strings.TrimSpace(text))
			if hop.IsValid() {
				addr = hop
			}
			if !p.trust(hop) {
				break
			}
		}
	}
	if addr.Is6() {
		return netip.PrefixFrom(addr, 64).Masked().String()
	}
	return addr.String()
}

func (p Proxies) trust(addr netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// parseHop takes an address with or without a port. It gives the zero Addr for anything else.
func parseHop(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(text)
	}
	return addr.Unmap().WithZone("")
}
