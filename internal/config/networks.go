package config

import (
	"fmt"
	"net/netip"
	"strings"
)

// ParseNetworks takes addresses and CIDR ranges.
func ParseNetworks(entries []string) (networks []netip.Prefix, err error) {
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		network, err := netip.ParsePrefix(entry)
		if addr, addrErr := netip.ParseAddr(entry); addrErr == nil {
			network = netip.PrefixFrom(addr, addr.BitLen())
		} else if err != nil {
			return nil, fmt.Errorf("%q is neither an address nor a range such as 10.0.0.0/8", entry)
		}
		networks = append(networks, network)
	}
	return networks, nil
}
