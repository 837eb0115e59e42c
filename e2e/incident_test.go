package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spillway-reports/spillway/wire"
)

func (d *deployment) expectBacklog(want string) {
	d.t.Helper()
	d.eventually("the backlog is "+want, func() bool {
		var states []string
		for _, state := range []string{"running", "ready", "capped", "held", "paused", "suspended"} {
			if reports := metric(d.t, d.api, `spillway_backlog_reports{state="`+state+`"}`); reports > 0 {
				states = append(states, fmt.Sprint(reports, " ", state))
			}
		}
		return strings.Join(append(states, fmt.Sprint(metric(d.t, d.api, "spillway_reports_runnable"), " runnable")), ", ") == want
	})
}

func TestAPauseStopsOneDatasetOrAllAndLosesNothing(t *testing.T) {
	t.Parallel()
	d := running(t, setup{plans: "default: {" + roomy + ", concurrency: 1}"})
	acme := d.tenant("acme")
	expectExit(t, d.env, `no dataset "hold"`, "spillway", "pause", "hold")
	held, behind := acme.hold(manyRows), acme.submit(firstHours)
	d.expectBacklog("1 running, 1 capped, 1 runnable")

	d.spillway("pause", "held")
	acme.expectFirstHours(behind)
	d.eventually("the paused report's query has ended", func() bool { return d.queries(held) == 0 })
	d.spillway("pause")
	waiting := acme.submit(firstHours)
	d.spillway("resume", "held")
	d.expectBacklog("2 paused, 0 runnable")
	matches(t, d.spillway("status"), `paused +2 (?s:.*)Paused:\n.*\n\(all\)`)

	acme.release()
	d.spillway("resume")
	acme.expectFile(held, heldFile(manyRows), 1)
	acme.expectFirstHours(waiting)
	d.expectBacklog("0 runnable")
}

func TestAResumedReportTakesAFreeSlotBesideOneThatIsRunning(t *testing.T) {
	t.Parallel()
	d := running(t, setup{plans: "default: {" + roomy + ", concurrency: 1}, two: {" + roomy + ", concurrency: 2}"})
	acme := d.tenant("acme", "two")
	acme.hold(1)
	d.spillway("pause", "orders")
	waiting := acme.submit(firstHours)
	expectExit(t, d.env, "name is empty", "spillway", "resume", "")
	expectExit(t, d.env, `"ordres" has no pause`, "spillway", "resume", "ordres")
	d.expectBacklog("1 running, 1 paused, 1 runnable")
	d.spillway("resume", "orders")
	acme.expectFirstHours(waiting)
}

func TestOnlyReportsThatMoreWorkersWouldStartCountAsRunnable(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	acme, birch := d.tenant("acme"), d.tenant("birch")
	first := acme.submit(firstHours)
	d.expectBacklog("1 held, 0 runnable")
	d.startWorker(env{"SPILLWAY_WORKER_CONCURRENCY": "1"})
	acme.wait(first)
	acme.hold(1)
	for range 3 {
		birch.submit(firstHours)
	}
	d.expectBacklog("1 running, 2 ready, 1 capped, 3 runnable")
	d.spillway("tenant", "suspend", "birch")
	d.expectBacklog("1 running, 3 suspended, 1 runnable")
}

func TestStatusShowsWhoIsHeavyOrRefusedAndTheOperatorCancelsAnyReport(t *testing.T) {
	t.Parallel()
	d := running(t, setup{plans: "default: {" + roomy + "}, one: {reports_per_minute: 1}"})
	acme, birch := d.tenant("acme"), d.tenant("birch", "one")
	birch.wait(birch.submit(firstHours))
	for range 2 {
		birch.post(firstHours).problem(429, wire.CodeRateLimited)
	}
	id := acme.hold(1)
	d.eventually("the status is up to date", func() bool {
		status := strings.Join(strings.Fields(d.spillway("status")), " ")
		return strings.Contains(status, id+" acme held") && strings.Contains(status, "SIZE acme") && strings.HasSuffix(status, "429S birch 2")
	})
	d.spillway("cancel", id)
	equal(t, "the report", acme.get(id).Status, wire.StatusCanceled)
	d.eventually("its query has ended", func() bool { return d.queries(id) == 0 })
	expectExit(t, d.env, "no such report", "spillway", "cancel", "rep_a")
}
