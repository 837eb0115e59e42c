package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

const (
	gamedayTenants = 12
	maxReports     = 10_000

	// A sales report has up to 600 rows. A slow one takes 2 s more, and a wide one fills two parts.
	gamedaySQL = `create table sales as
		select 't' || n % 12 as tenant, n as id, date '2026-01-01' + n / 12 % 60 as day, md5(n::text) as code from generate_series(1, 7200) n;
		create index on sales (tenant, day, id); analyze sales`
	gamedayYAML = `datasets:
  sales: &sales
    table: sales
    tenant_column: tenant
    time_column: day
    key: id
    columns: [{name: id, type: integer}, {name: day, type: date}, {name: code, type: text}]
  slow:
    <<: *sales
    where: (select pg_sleep(2)::text) = ''
  wide:
    <<: *sales
    columns: [{name: id, type: integer}, {name: day, type: date}, {name: code, type: text, sql: "repeat(code, 500)"}]`
)

// order is one report that a tenant wants.
type order struct {
	tenant   *tenant
	request  wire.Request
	cancel   bool
	reportID string
}

// load is tenants who keep asking, and who send each request again, to either API, until it is accepted.
type load struct {
	g       *gameday
	tenants []*tenant
	// unavailable counts 503s, and unanswered the calls that got no answer.
	unavailable, unanswered atomic.Int64

	mu       sync.Mutex
	random   *rand.Rand
	placed   int
	accepted []order

	stopPlacing context.CancelFunc
	calls       sync.WaitGroup
}

func startLoad(g *gameday, pace time.Duration) *load {
	l := &load{g: g, random: rand.New(rand.NewPCG(*gamedaySeed, 1))}
	for i := range gamedayTenants {
		l.tenants = append(l.tenants, g.tenant(fmt.Sprint("t", i)))
	}
	ctx, cancel := context.WithCancel(g.t.Context())
	l.stopPlacing = cancel
	l.calls.Go(func() {
		for bulkhead.Sleep(ctx, pace) {
			l.place("")
		}
	})
	g.t.Cleanup(l.calls.Wait)
	return l
}

// burst asks for more slow reports than the workers can run at once.
func (l *load) burst() {
	for range gamedayTenants {
		l.place("slow")
	}
}

func (l *load) place(dataset string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.placed++; l.placed > maxReports {
		return
	}
	day := func(n int) string { return time.Date(2026, 1, 1+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }
	o := order{tenant: l.tenants[l.placed%gamedayTenants], request: wire.Request{Type: dataset, From: day(l.random.IntN(30)), To: day(30 + l.random.IntN(30))}}
	switch roll := l.random.IntN(100); {
	case dataset != "":
	case roll < 2:
		o.request = wire.Request{Type: "wide", From: day(0), To: day(59)}
	case roll < 12:
		o.request.Type, o.cancel = "slow", roll < 6
	default:
		o.request.Type = "sales"
	}
	number := l.placed
	l.calls.Go(func() { l.submit(o, number) })
}

func (l *load) submit(o order, number int) {
	body, _ := json.Marshal(o.request)
	report, ok := l.persist(o, number, "/api/reports", string(body), 202)
	if !ok {
		return
	}
	o.reportID = report.ID
	l.mu.Lock()
	l.accepted = append(l.accepted, o)
	l.mu.Unlock()
	if o.cancel && bulkhead.Sleep(l.g.t.Context(), 300*time.Millisecond) {
		l.persist(o, number, "/api/reports/"+o.reportID+"/cancel", "", 200)
	}
}

// persist fails the run on any answer but the wanted one or 503.
func (l *load) persist(o order, number int, path, body string, want int) (report wire.Report, ok bool) {
	ctx, cancel := context.WithTimeout(l.g.t.Context(), 2*testenv.Patience)
	defer cancel()
	for tries := 0; tries == 0 || bulkhead.Sleep(ctx, 500*time.Millisecond); tries++ {
		call, cancel := context.WithTimeout(ctx, 8*time.Second)
		answer, err := try(call, "POST", l.g.apis[(number+tries)%2].URL()+path, body,
			"Authorization: Bearer "+o.tenant.key, fmt.Sprint("Idempotency-Key: ", number))
		cancel()
		switch {
		case err != nil:
			l.unanswered.Add(1)
		case answer.status == 503:
			l.unavailable.Add(1)
		case answer.status == want && json.Unmarshal([]byte(answer.body), &report) == nil:
			return report, true
		default:
			l.g.t.Errorf("POST %s: %d %s", path, answer.status, answer.body)
			return report, false
		}
	}
	if l.g.t.Context().Err() == nil {
		l.g.t.Errorf("POST %s was never answered", path)
	}
	return report, false
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.accepted)
}

func (l *load) stop() []order {
	l.stopPlacing()
	l.calls.Wait()
	return l.accepted
}
