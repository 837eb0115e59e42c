package e2e_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// dial sends the start of a conversation, and leaves the connection open.
func dial(t *testing.T, api *devstack.Program, text string) net.Conn {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", api.Addr)
	testenv.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	testenv.Check(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
	_, err = io.WriteString(conn, text)
	testenv.Check(t, err)
	return conn
}

// bodiless is a submission whose body never comes.
func (c *tenant) bodiless() string {
	return "POST /api/reports HTTP/1.1\r\nHost: spillway\r\nAuthorization: Bearer " + c.key + "\r\nContent-Length: 100\r\n\r\n"
}

func statusOn(t *testing.T, conn net.Conn) int {
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testenv.Check(t, err)
	defer answer.Body.Close()
	return answer.StatusCode
}

// together makes the calls at once, and gives their answers.
func (c *tenant) together(n int, method, path, body string, headers ...string) []response {
	answers := make([]response, n)
	var calls sync.WaitGroup
	for i := range answers {
		calls.Go(func() {
			var err error
			if answers[i], err = try(c.t.Context(), method, c.api.URL()+path, body, slices.Concat(headers, []string{"Authorization: Bearer " + c.key})...); err != nil {
				c.t.Error(err)
			}
			answers[i].t = c.t
		})
	}
	calls.Wait()
	return answers
}

func statuses(answers []response) string {
	counts := map[int]int{}
	for _, answer := range answers {
		counts[answer.status]++
	}
	return fmt.Sprint(counts)
}

// It runs alone, because on a busy machine Redis can miss its deadline, and the count is then not exact.
func TestACallerKnownToBeOverItsLimitCostsNoRedisNoDatabaseAndNoBody(t *testing.T) {
	d := deploy(t, setup{plans: "default: {submissions_per_minute: 1}"})
	control, through := d.proxy("SPILLWAY_DATABASE_URL", d.Postgres.Addr)
	d.startAPI(through)
	acme, redis := d.tenant("acme"), d.redis(d.Redis.URL())
	acme.call("POST", "/api/reports?dry_run", firstHours)
	acme.post(firstHours).problem(429, wire.CodeRateLimited)

	testenv.Check(t, redis.ConfigResetStat(t.Context()).Err())
	equal(t, "a flood", statuses(acme.together(50, "POST", "/api/reports", firstHours)), "map[429:50]")
	equal(t, "without a body", statusOn(t, dial(t, d.api, acme.bodiless())), 429)
	equal(t, "Redis ran a script", strings.Contains(redis.Info(t.Context(), "commandstats").Val(), "cmdstat_eval"), false)
	d.eventually("it is refused with the database hung", func() bool {
		control.Mend()
		acme.call("GET", "/api/report-types", "") // waits until the keys are fresh
		control.Hang()
		return acme.post(firstHours).status == 429
	})
	equal(t, "log lines", strings.Count(d.api.Log(), `"code":"rate_limited"`), 1)
	equal(t, "refusals were counted", metric(t, d.api, `spillway_refusals_total{code="rate_limited"}`) >= 53, true)
}

func TestACallerOverItsReportRateIsRefusedWithoutItsBodyUnlessItMayBeRepeating(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{plans: "default: {reports_per_minute: 1}"})
	d.startAPI()
	acme := d.tenant("acme")
	id := acme.submit(firstHours, "Idempotency-Key: k")
	acme.post(firstHours).problem(429, wire.CodeRateLimited)
	equal(t, "without a body", statusOn(t, dial(t, d.api, acme.bodiless())), 429)
	matches(t, acme.post(firstHours).header.Get("RateLimit"), `^"reports";r=0;t=(5\d|60)$`)
	equal(t, "a repeat", acme.submit(firstHours, "Idempotency-Key: k"), id)
	equal(t, "a dry run", acme.call("POST", "/api/reports?dry_run", firstHours).status, 200)
}

func TestWrongKeysAreLimitedByAddressAndNeverStandInARightOnesWay(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{control: ownPostgres(t)})
	d.startAPI(env{"SPILLWAY_UNAUTHENTICATED_PER_MINUTE": "3", "SPILLWAY_TRUSTED_PROXIES": "127.0.0.0/8"})
	acme := d.tenant("acme")
	guesser := &tenant{d, "", acme.key[:len(acme.key)-4] + "0000"}
	const transactions = "select xact_commit from pg_stat_database where datname = current_database()"

	started := time.Now()
	for range 10 {
		guesser.together(100, "GET", "/api/reports", "", "X-Forwarded-For: 2001:db8::1")
	}
	equal(t, "the same network", guesser.call("GET", "/api/reports", "", "X-Forwarded-For: 192.0.2.1, 2001:db8::2").status, 429)
	guesser.call("GET", "/api/reports", "", "X-Forwarded-For: 192.0.2.1").problem(401, wire.CodeUnauthenticated)
	for _, c := range []*tenant{acme, d.tenant("just made")} {
		equal(t, c.id, c.call("GET", "/api/report-types", "", "X-Forwarded-For: 2001:db8::1").status, 200)
	}
	d.api.Stop() // a connection reports its counts when it ends
	d.eventually("the API's connections have ended", func() bool {
		return testenv.Value[int](t, d.control, "select count(*) from pg_stat_activity where application_name = 'spillway-control'") == 0
	})
	// Ten refreshes a second at most, and the sweeper's work.
	if n, most := testenv.Value[int](t, d.control, transactions), 150+30*int(time.Since(started).Seconds()); n > most {
		t.Errorf("1,000 wrong keys cost %d transactions, more than %d", n, most)
	}
}

func TestACallerThatIgnoresRetryAfterIsLockedOutOfThatClassEverywhere(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.env["SPILLWAY_CONFIG"] = writeFile(t, datasetsYAML)
	other, acme := d.startAPI(), d.tenant("acme")
	d.startAPI()
	id := acme.submit(firstHours)
	colleague := &tenant{d, "acme", strings.TrimSpace(d.spillway("key", "create", "acme"))}

	d.eventually("it is locked out", func() bool {
		return strings.Contains(acme.together(8, "POST", "/api/reports", firstHours)[0].body, "locked_out")
	})
	d.api = other
	d.eventually("the other API knows", func() bool {
		time.Sleep(time.Second)
		return strings.Contains(acme.post(firstHours).body, "locked_out")
	})
	equal(t, "it can read", acme.get(id).ID, id)
	equal(t, "it can cancel", acme.call("POST", "/api/reports/"+id+"/cancel", "").status, 200)
	equal(t, "it can delete", acme.call("DELETE", "/api/reports/"+id, "").status, 204)
	equal(t, "another key is locked out", strings.Contains(colleague.post(firstHours).body, "locked_out"), false)
}

var slowedBy = regexp.MustCompile(`;seconds=([\d.]+)$`)

// waits gives the seconds by which the answers with that status say they were slowed, in order.
func waits(answers []response, status int) (all []float64) {
	for _, answer := range answers {
		if match := slowedBy.FindStringSubmatch(answer.header.Get("Spillway-Slowed")); match != nil && answer.status == status {
			seconds, _ := strconv.ParseFloat(match[1], 64)
			all = append(all, seconds)
		}
	}
	slices.Sort(all)
	return all
}

func TestOverLimitDelayAndRedirectServeCallsInTurnAndWithinBounds(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"delay", "redirect"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, setup{plans: "default: {over_limit: " + mode + ", reports_per_minute: 30}, slow: {reports_per_minute: 1, reads_per_minute: 20}"})
			d.startAPI()
			acme, slow := d.tenant("acme"), d.tenant("slow", "slow")
			testenv.Exec(t, d.control, "update spillway.tenants set bucket_full_at = clock_timestamp() + interval '60 seconds'")

			answers := acme.together(3, "POST", "/api/reports?dry_run=false", firstHours)
			slowed := waits(answers, 202)
			if len(slowed) != 3 || slowed[1]-slowed[0] < 1 || slowed[2]-slowed[1] < 1 {
				t.Errorf("got %s, slowed by %v; want a turn every 2 s", statuses(answers), slowed)
			}
			equal(t, "reports made", len(acme.list("").Reports), 3)
			equal(t, "redirections", metric(t, d.api, `spillway_http_requests_total{code="307"}`) == 3, mode == "redirect")
			slow.post(firstHours).problem(429, wire.CodeRateLimited) // its turn is too far off

			equal(t, "reads", statuses(slow.together(21, "GET", "/api/report-types", "")), "map[200:21]")
		})
	}
}

func TestTheOperatorsChangesReachRunningServers(t *testing.T) {
	t.Parallel()
	d := running(t, setup{plans: "default: {concurrency: 1, " + roomy + "}, pro: {concurrency: 2, reports_per_day: 777}"})
	acme := d.tenant("acme")
	held, behind := acme.hold(1), acme.submit(firstHours)
	within := func(what string, holds func() bool) { t.Helper(); testenv.Eventually(t, 5*time.Second, what, holds) }
	status := func() int { return acme.call("GET", "/api/usage", "").status }

	d.spillway("tenant", "update", "acme", "--plan", "pro")
	acme.expectFirstHours(behind)
	within("the plan has changed", func() bool {
		return decode[wire.Usage](acme.call("GET", "/api/usage", ""), 200).ReportsPerDay.Limit == 777
	})

	d.spillway("tenant", "suspend", "acme")
	within("calls are refused and the query is gone", func() bool { return status() == 403 && d.queries(held) == 0 })
	acme.post(firstHours).problem(403, wire.CodeTenantSuspended)
	acme.release()
	d.eventually("it has been passed over", func() bool {
		return testenv.Value[bool](t, d.control, "select coalesce(check_at > claimed_at + interval '5 seconds' and stalled = '0', false) from spillway.reports where id = $1", held)
	})
	d.spillway("tenant", "resume", "acme")
	within("calls are served", func() bool { return status() == 200 })
	acme.expectFile(held, heldFile(1), 1)

	d.spillway("tenant", "throttle", "acme", "--delay", "3s")
	within("calls are slowed", func() bool {
		return acme.call("GET", "/api/usage", "").header.Get("Spillway-Slowed") == "throttle;seconds=3.000"
	})
	started := time.Now()
	equal(t, "a crowd", statuses(acme.together(40, "GET", "/api/report-types", "")), "map[200:32 429:8]")
	equal(t, "it was held", time.Since(started) >= 3*time.Second, true)
	acme.call("POST", "/api/reports/"+held+"/cancel", "").expectHeader("Spillway-Slowed", "")
	expectExit(t, d.env, "from 0 to 30s", "spillway", "tenant", "throttle", "acme", "--delay", "1h")
}

func TestOneTenantCannotFillAPool(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	acme, birch := d.tenant("acme"), d.tenant("birch")
	id := acme.submit(firstHours)
	expectOthersServed := func() {
		t.Helper()
		equal(t, "another tenant's long poll", birch.post(firstHours, "Prefer: wait=0").header.Get("Preference-Applied"), "wait=0")
		testenv.Check(t, devstack.CheckOps(t.Context(), d.api.OpsAddr, "/readyz"))
	}
	during := func(crowd func() []response, filled func() bool) (answers []response) {
		var calls sync.WaitGroup
		calls.Go(func() { answers = crowd() })
		d.eventually("the tenant has had its share", filled)
		expectOthersServed()
		calls.Wait()
		return answers
	}
	shed := rising(func() int { return metric(t, d.api, `spillway_refusals_total{code="overloaded"}`) })

	polls := during(func() []response { return acme.together(40, "GET", "/api/reports/"+id, "", "Prefer: wait=4") },
		func() bool { return metric(t, d.api, `spillway_http_requests_total{code="200"}`) >= 8 })
	equal(t, "long polls held", len(slices.DeleteFunc(polls, func(r response) bool { return r.header.Get("Preference-Applied") == "" })), 32)

	testenv.Exec(t, d.control, "begin; select from spillway.tenants where id = 'acme' for update")
	for _, answer := range during(func() []response { return acme.together(20, "POST", "/api/reports", firstHours) }, shed()) {
		equal(t, "a submission that waits on the database", answer.status, 503)
	}
	testenv.Exec(t, d.control, "rollback")

	for range 32 {
		dial(t, d.api, acme.bodiless())
	}
	d.eventually("its slow bodies have used its share", func() bool { return acme.call("GET", "/api/usage", "").status == 503 })
	acme.call("GET", "/api/usage", "").problem(503, wire.CodeOverloaded)
	expectOthersServed()
	equal(t, "its cancel", acme.call("POST", "/api/reports/"+id+"/cancel", "").status, 200)
	d.api.Kill() // draining would wait for those bodies
}

func TestSlowClientsAreCutOffAndKeepNobodyOut(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI(env{"SPILLWAY_MAX_CONNECTIONS": "20"})
	acme := d.tenant("acme")
	var slow []net.Conn
	for _, start := range []string{
		"GET /api/reports HTTP/1.1\r\n",
		"OPTIONS * HTTP/1.1\r\nHost: spillway\r\nContent-Length: 100\r\n\r\n",
		strings.Replace(acme.bodiless(), "POST /api/reports", "GET /api/report-types", 1),
	} {
		for range 40 {
			slow = append(slow, dial(t, d.api, start))
			time.Sleep(5 * time.Millisecond)
		}
		equal(t, "a newcomer", statusOn(t, dial(t, d.api, "GET /api/usage HTTP/1.1\r\nHost: spillway\r\nAuthorization: Bearer "+acme.key+"\r\n\r\n")), 200)
	}
	slowBody := dial(t, d.api, acme.bodiless())
	acme.submit(firstHours)
	equal(t, "huge headers", acme.call("GET", "/api/reports", "", "Cookie: "+strings.Repeat("x", 40<<10)).status, 431)
	for _, conn := range slow {
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("a slow client was never cut off")
		}
	}
	equal(t, "a body that never comes", statusOn(t, slowBody), 400)
}
