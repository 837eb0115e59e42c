package httpapi

import (
	"net/http"
	"net/netip"
	"testing"
)

func TestForwardedAddressesAreBelievedOnlyFromTrustedProxies(t *testing.T) {
	proxies := Proxies{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("2001:db8:ffff::1/128")}
	for _, c := range []struct {
		peer      string
		forwarded []string
		want      string
	}{
		{"198.51.100.1:9", []string{"203.0.113.1"}, "198.51.100.1"},
		{"192.0.2.1:9", nil, "192.0.2.1"},
		{"192.0.2.1:9", []string{"203.0.113.9, 203.0.113.1:443", "192.0.2.2"}, "203.0.113.1"},
		{"192.0.2.1:9", []string{"203.0.113.9, unknown"}, "192.0.2.1"},
		{"[::ffff:192.0.2.1]:9", []string{"::ffff:203.0.113.1"}, "203.0.113.1"},
		{"[2001:db8:ffff::1]:9", []string{"2001:db8:1:2:3:4:5:6"}, "2001:db8:1:2::/64"},
		{"[2001:db8:1:2::7]:9", []string{"203.0.113.1"}, "2001:db8:1:2::/64"},
	} {
		if got := proxies.client(&http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": c.forwarded}}); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
