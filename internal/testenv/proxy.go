package testenv

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/spillway-reports/spillway/internal/devstack"
)

// Proxy stands before a server, so that a test can break the network between.
type Proxy struct {
	t     *testing.T
	proxy *toxiproxy.Proxy
	// refuser takes the proxy's address during a cut.
	refuser net.Listener
	refused atomic.Int64
}

// NewProxy passes connections to upstream until the test ends.
func NewProxy(t *testing.T, upstream string) *Proxy {
	t.Helper()
	addr, err := devstack.FreeAddr()
	Check(t, err)
	p := &Proxy{t: t, proxy: toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "proxy", addr, upstream)}
	p.Mend()
	t.Cleanup(func() {
		p.stopRefusing()
		p.proxy.Stop()
	})
	return p
}

// Through gives url with the server's address replaced by the proxy's.
func (p *Proxy) Through(url string) string {
	return strings.Replace(url, p.proxy.Upstream, p.proxy.Listen, 1)
}

// Cut closes the connections, and each new one at once.
func (p *Proxy) Cut() {
	p.proxy.Stop()
	var refuser net.Listener
	p.listenAgain(func() (err error) {
		refuser, err = new(net.ListenConfig).Listen(p.t.Context(), "tcp", p.proxy.Listen)
		return err
	})
	p.refuser = refuser
	go func() {
		for conn, err := refuser.Accept(); err == nil; conn, err = refuser.Accept() {
			p.refused.Add(1)
			_ = conn.Close()
		}
	}()
}

// Refused counts the connections that were tried during cuts.
func (p *Proxy) Refused() int { return int(p.refused.Load()) }

func (p *Proxy) stopRefusing() {
	if p.refuser != nil {
		_ = p.refuser.Close()
	}
}

// Hang accepts connections, and lets no answer through.
func (p *Proxy) Hang() { p.add("timeout", "downstream", `{"timeout":0}`) }

// Throttle limits what each connection sends to the server.
func (p *Proxy) Throttle(kilobytesPerSecond int) {
	p.add("bandwidth", "upstream", fmt.Sprintf(`{"rate":%d}`, kilobytesPerSecond))
}

func (p *Proxy) add(kind, stream, attributes string) {
	_, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type":%q,"stream":%q,"attributes":%s}`, kind, stream, attributes)))
	Check(p.t, err)
}

// Mend undoes the others.
func (p *Proxy) Mend() {
	p.stopRefusing()
	p.proxy.Toxics.ResetToxics(p.t.Context())
	if !p.proxy.Enabled {
		p.listenAgain(p.proxy.Start)
	}
}

// listenAgain retries, because a child that another test is starting holds a copy of the closed listener until it has been loaded.
func (p *Proxy) listenAgain(listen func() error) {
	Eventually(p.t, Patience, "the proxy's port is free", func() bool { return listen() == nil })
}
