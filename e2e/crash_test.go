package e2e_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/internal/reports"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// restartLimit is the promised time from a worker's death to its report running again.
const restartLimit = 25 * time.Second

func TestAKilledWorkersReportRestartsElsewhereAndLeavesNothing(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	victim, acme := d.startWorker(), d.tenant("acme")
	id := acme.hold(manyRows)
	d.startWorker()

	victim.Kill()
	killed := time.Now()
	testenv.Eventually(t, 5*time.Second, "the orphaned query is gone", func() bool { return d.queries(id) == 0 })
	testenv.Eventually(t, restartLimit-time.Since(killed), "the report runs again", func() bool { return d.queries(id) == 1 })
	acme.release()
	acme.expectFile(id, heldFile(manyRows), 2)
	d.eventually("only the published file is stored", func() bool { return d.holds(1, 0) })
}

func TestAWorkerKilledBetweenTakingATaskAndClaimingLosesNothing(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	control, through := d.proxy("SPILLWAY_DATABASE_URL", d.Postgres.Addr)
	victim, acme, redis := d.startWorker(through), d.tenant("acme"), d.redis(d.Redis.URL())
	var id string
	d.eventually("a task is taken, and its claim hangs", func() bool {
		control.Mend()
		acme.wait(acme.submit(firstHours))
		control.Hang()
		id = acme.submit(firstHours)
		time.Sleep(200 * time.Millisecond)
		return redis.HGet(t.Context(), "asynq:{spillway-normal}:t:"+id+":1", "state").Val() == "active"
	})
	victim.Kill()
	d.startWorker()
	testenv.Eventually(t, restartLimit, "the report is done", func() bool { return acme.get(id).Status.Finished() })
	acme.expectFirstHours(id)
}

func TestAFrozenWorkersQueryIsEndedAndItPublishesNothing(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	frozen, acme := d.startWorker(), d.tenant("acme")
	id := acme.hold(manyRows)
	d.startWorker()

	frozen.Signal(syscall.SIGSTOP)
	d.eventually("the second attempt is under way", func() bool { return acme.isHeld(id, "2") })
	equal(t, "the report's queries", d.queries(id), 1)
	acme.release()
	acme.expectFile(id, heldFile(manyRows), 2)
	before := acme.get(id)

	frozen.Signal(syscall.SIGCONT)
	d.eventually("the stale attempt ends", func() bool { return strings.Contains(frozen.Log(), "after its report had moved on") })
	d.eventually("only the published file is stored", func() bool { return d.holds(1, 0) })
	equal(t, "when it finished", *acme.get(id).FinishedAt, *before.FinishedAt)
	acme.expectFile(id, heldFile(manyRows), 2)
}

func TestAWorkerFrozenWithItsFileWrittenPublishesNothing(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	store, through := d.proxyTo("store")
	d.startAPI()
	frozen, acme := d.startWorker(through), d.tenant("acme")
	id := acme.hold(1000)
	store.Throttle(300)
	acme.release()
	d.eventually("only the upload is left", func() bool { return d.queries(id) == 0 })
	time.Sleep(300 * time.Millisecond) // for it to begin
	frozen.Signal(syscall.SIGSTOP)
	testenv.Exec(t, d.control, "update spillway.reports set lease_until = now()")
	d.startWorker()
	published, _ := acme.download(id)

	frozen.Signal(syscall.SIGCONT)
	d.eventually("the stale attempt ends", func() bool { return strings.Contains(frozen.Log(), "after its report had moved on") })
	d.eventually("only the published file is stored", func() bool { return d.holds(1, 0) })
	again, file := acme.download(id)
	equal(t, "the result", fmt.Sprint(again.FinishedAt, file), fmt.Sprint(published.FinishedAt, heldFile(1000)))
}

func TestAWorkerThatCannotRenewStopsItsQueryBeforeTheLeaseEnds(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	control, through := d.proxy("SPILLWAY_DATABASE_URL", d.Postgres.Addr)
	d.startWorker(through)
	acme := d.tenant("acme")
	id := acme.hold(1)

	control.Hang()
	d.eventually("the query is gone", func() bool { return d.queries(id) == 0 })
	equal(t, "the lease is still held", testenv.Value[bool](t, d.control, "select coalesce(lease_until > now(), false) from spillway.reports"), true)
	control.Mend()
	acme.release()
	_, file := acme.download(id)
	equal(t, "the file", file, heldFile(1))
}

func TestASilentQueryOutlivesItsLeaseAndRedisInOneRun(t *testing.T) {
	t.Parallel()
	d := running(t, setup{})
	d.startWorker()
	acme := d.tenant("acme")
	id := acme.hold(1)
	d.Redis.Kill()
	time.Sleep(reports.Lease + 2*time.Second)
	equal(t, "the first claim is still running", acme.isHeld(id, "1"), true)
	acme.release()
	acme.expectFile(id, heldFile(1), 1)
}

func TestAnAPIKilledBetweenCommitAndEnqueueLosesNothing(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	redis, through := d.proxy("SPILLWAY_REDIS_URL", d.Redis.Addr)
	redis.Cut()
	victim, acme := d.startAPI(through), d.tenant("acme")
	id := acme.submit(firstHours)
	victim.Kill()
	equal(t, "keys in Redis", d.redis(d.Redis.URL()).DBSize(t.Context()).Val(), 0)

	d.startWorker()
	d.startAPI()
	acme.expectFirstHours(id)
}

func TestAReportThatKillsItsWorkerFailsAlone(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	worker, poisoner, neighbour := d.startWorker(), d.tenant("acme"), d.tenant("birch")
	poison, innocent := poisoner.hold(1), neighbour.hold(1)
	d.eventually("the server is a lease old", func() bool {
		return testenv.Value[bool](t, d.control, "select now() - pg_postmaster_start_time() > $1", reports.Lease)
	})
	running := func(id string) bool { return d.queries(id) > 0 }
	crash := func() {
		worker.Kill()
		d.eventually("the queries are gone", func() bool { return !running("rep_") })
		testenv.Exec(t, d.control, "update spillway.reports set lease_until = now() where status = 'running'")
		worker = d.startWorker()
	}

	crash()
	d.eventually("both run again", func() bool { return running(poison) && running(innocent) })
	crash()
	d.eventually("one has its last attempt", func() bool { return running("rep_") })
	resends := metric(t, worker, "spillway_tasks_resent_total") + metric(t, d.api, "spillway_tasks_resent_total")
	d.eventually("the other is offered and left", func() bool {
		return metric(t, worker, "spillway_tasks_resent_total")+metric(t, d.api, "spillway_tasks_resent_total") > resends+1
	})
	equal(t, "reports on their last attempt at once", d.queries("rep_"), 1)

	neighbour.release()
	d.eventually("the poison has its turn", func() bool { return running(poison) })
	crash()
	poisoner.expectFailure(poison, wire.CodeInternal, 3)
	neighbour.expectFile(innocent, heldFile(1), 3)
}

func TestOnSIGTERMTheWorkerFinishesWhatItCanAndHandsBackTheRest(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	worker, acme, birch := d.startWorker(env{"SPILLWAY_SHUTDOWN_GRACE": "4s"}), d.tenant("acme"), d.tenant("birch")
	short, long := acme.hold(1), birch.hold(manyRows)

	exited := make(chan int)
	go func() { exited <- worker.Stop() }()
	d.eventually("the worker is stopping", func() bool { return devstack.CheckOps(t.Context(), worker.OpsAddr, "/readyz") != nil })
	acme.release()
	equal(t, "exit code", <-exited, 0)
	acme.expectFile(short, heldFile(1), 1)
	handedBack := birch.get(long)
	equal(t, "the long report is queued at no cost", handedBack.Status == wire.StatusQueued && handedBack.Attempts == 0, true)
	equal(t, "its upload and query are gone", d.holds(1, 0) && d.queries(long) == 0, true)

	birch.release()
	d.startWorker()
	birch.expectFile(long, heldFile(manyRows), 1)
}

func TestOnSIGTERMTheAPIAnswersTheCallsUnderWay(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	api, acme := d.startAPI(), d.tenant("acme")
	answered := make(chan response)
	go func() {
		answer, _ := try(t.Context(), "POST", api.URL()+"/api/reports", firstHours, "Authorization: Bearer "+acme.key, "Prefer: wait=30")
		answered <- answer
	}()
	d.eventually("the call is waiting", func() bool { return len(acme.list("").Reports) == 1 })
	equal(t, "exit code", api.Stop(), 0)
	equal(t, "the long poll's answer", (<-answered).status, 202)
}
