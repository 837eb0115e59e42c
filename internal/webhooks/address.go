package webhooks

import (
	"cmp"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

var (
	errNotPublic = errors.New("leads to an address that is not public")
	errNotHTTPS  = errors.New("must start with https://")
)

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// On an IPv6-only network, each IPv4 host is reached within this range.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")

	// These are the rest of IANA's special-purpose registries, and the address of Azure's host agent.
	reserved = prefixes("0.0.0.0/8", "100.64.0.0/10", "168.63.129.16/32", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15",
		"198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20")
)

// Rule says where tenants' webhooks may go: by HTTPS to a public address, or in any way to one of these ranges.
type Rule []netip.Prefix

// Check is the rule, for the address that a connection is about to be made to.
func (r Rule) Check(addr netip.Addr, https bool) error {
	switch addr = addr.Unmap().WithZone(""); {
	case within(r, addr):
		return nil
	case !isPublic(addr):
		return errNotPublic
	case !https:
		return errNotHTTPS
	default:
		return nil
	}
}

// CheckURL refuses what is sure to fail Check. A name is not looked up, since its address can change.
func (r Rule) CheckURL(text string) error {
	u, err := parseURL(text)
	if err != nil {
		return err
	}
	host, https := strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), u.Scheme == "https"
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		host = "127.0.0.1"
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return r.Check(addr, https)
	}
	if !https && len(r) == 0 {
		return errNotHTTPS
	}
	return nil
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("must be a URL such as https://example.com/hooks/reports")
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "443"), 10, 16); err != nil {
		return nil, errors.New("has a port above 65535")
	}
	return u, nil
}

func isPublic(addr netip.Addr) bool {
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && (addr.Is4() || globalIPv6.Contains(addr)) && !within(reserved, addr)
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}
