package webhooks

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
)

func TestOnlyAPublicAddressPassesAndOnlyByHTTPS(t *testing.T) {
	for text := range strings.FieldsSeq(`1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.1 223.255.255.255 2606:4700::1111 ::ffff:1.1.1.1 64:ff9b::101:101`) {
		if addr := netip.MustParseAddr(text); Rule(nil).Check(addr, true) != nil || !errors.Is(Rule(nil).Check(addr, false), errNotHTTPS) {
			t.Errorf("%s is public", text)
		}
	}
	for text := range strings.FieldsSeq(`0.0.0.0 0.1.2.3 10.0.0.1 100.100.100.200 127.0.0.1 127.255.0.9 168.63.129.16 169.254.169.254 172.16.0.1
		192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::1
		2001::1 2002:7f00:1:: 2001:db8::1 fc00::1 fd00:ec2::254 fe80::1%eth0 fec0::1 ff02::1`) {
		if err := Rule(nil).Check(netip.MustParseAddr(text), true); !errors.Is(err, errNotPublic) {
			t.Errorf("%s: got %v", text, err)
		}
	}
	if Rule(nil).Check(netip.Addr{}, true) == nil {
		t.Error("no address at all passed")
	}
}

func TestAnAllowedRangeLiftsBothRulesWithinItAlone(t *testing.T) {
	none, office := Rule(nil), Rule(prefixes("10.1.0.0/16"))
	for _, c := range []struct {
		rule   Rule
		url    string
		passes bool
	}{
		{none, "https://example.com/a?b", true},
		{none, "HTTPS://Example.com:8443", true},
		{none, "http://example.com", false},
		{none, "https://LocalHost./", false},
		{none, "https://[::ffff:127.0.0.1]/", false},
		{none, "https://example.com@10.1.0.1/", false},
		{none, "https://example.com:99999", false},
		{none, "example.com/hook", false},
		{none, "ftp://example.com", false},
		{none, "https://example.com/a\r\nX: y", false},
		{office, "http://10.1.2.3:81", true},
		{office, "http://hooks.internal", true},
		{office, "https://10.2.0.1", false},
		{office, "http://1.1.1.1", false},
	} {
		if err := c.rule.CheckURL(c.url); (err == nil) != c.passes {
			t.Errorf("%q with %v: got %v", c.url, c.rule, err)
		}
	}
}

func TestTheAddressThatIsDialledIsHeldToTheRule(t *testing.T) {
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	to := Endpoint{server.URL, "whsec_c2VjcmV0"}
	if got := describe(post(t.Context(), guarded(nil), to, "msg_1", nil)); got != "The host has no public address." || calls.Load() != 0 {
		t.Errorf("with no range allowed, got %q after %d calls", got, calls.Load())
	}
	if got := describe(post(t.Context(), guarded(prefixes("127.0.0.1/32")), to, "msg_1", nil)); !strings.Contains(got, "307") || calls.Load() != 1 {
		t.Errorf("with loopback allowed, got %q after %d calls", got, calls.Load())
	}
}
