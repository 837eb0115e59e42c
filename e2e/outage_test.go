package e2e_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/devstack"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

func TestWhateverBefallsRedisReportsFinishAndQuotasStand(t *testing.T) {
	t.Parallel()
	for name, befall := range map[string]func(*deployment) (mend func()){
		"flushed": func(d *deployment) func() {
			testenv.Check(d.t, d.redis(d.Redis.URL()).FlushAll(d.t.Context()).Err())
			return func() {}
		},
		"evicted": func(d *deployment) func() {
			return func() {
				testenv.Check(d.t, d.redis(d.Redis.URL()).Del(d.t.Context(), "asynq:{spillway-normal}:pending").Err())
			}
		},
		"restarted": func(d *deployment) func() {
			d.Redis.Kill()
			return func() { testenv.Check(d.t, d.Redis.Start(d.t.Context())) }
		},
		"hung": func(d *deployment) func() {
			d.Redis.Signal(syscall.SIGSTOP)
			return func() {
				d.eventually("the breaker opens", func() bool { return breakerIsOpen(d.t, d.api, "redis") })
				d.Redis.Signal(syscall.SIGCONT)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, setup{plans: "default: {reports_per_day: 3}"})
			d.startAPI()
			d.startWorker(env{"SPILLWAY_WORKER_CONCURRENCY": "1"})
			acme, birch := d.tenant("acme"), d.tenant("birch")
			held, ids := birch.hold(1), []string{acme.submit(firstHours)}
			d.eventually("the task waits", func() bool {
				return d.redis(d.Redis.URL()).LLen(t.Context(), "asynq:{spillway-normal}:pending").Val() == 1
			})

			mend := befall(d)
			ids = append(ids, acme.submit(firstHours), acme.submit(firstHours))
			acme.post(firstHours).problem(429, wire.CodeQuotaExceeded)
			acme.get(ids[0])
			mend()
			birch.release()
			birch.expectFile(held, heldFile(1), 1)
			for _, id := range ids {
				acme.expectFirstHours(id)
			}
			d.eventually("the breaker is closed", func() bool { acme.list(""); return !breakerIsOpen(t, d.api, "redis") })
		})
	}
}

func TestReportsGoOnWhenSentinelPromotesAReplica(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	replica, err := d.Redis.StartReplica(t.Context())
	testenv.Check(t, err)
	t.Cleanup(replica.Close)
	info := d.redis(d.Redis.URL())
	d.eventually("the replica is online", func() bool { return strings.Contains(info.Info(t.Context(), "replication").Val(), "state=online") })
	sentinel, url, err := d.Redis.StartSentinel(t.Context())
	testenv.Check(t, err)
	t.Cleanup(sentinel.Close)
	d.eventually("Sentinel knows the replica", func() bool { return strings.Contains(sentinel.Log(), "+slave") })
	d.env["SPILLWAY_REDIS_URL"] = url
	d.startAPI()
	d.startWorker()
	acme := d.tenant("acme")
	acme.expectFirstHours(acme.submit(firstHours))

	d.Redis.Kill()
	during := acme.submit(firstHours)
	acme.expectFirstHours(during)
	matches(t, sentinel.Log(), `\+switch-master`)
}

func TestATaskThatIsMerelyWaitingIsNotSentAgain(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	d.startWorker(env{"SPILLWAY_WORKER_CONCURRENCY": "1"})
	acme := d.tenant("acme")
	acme.hold(1)
	id := acme.submit(firstHours)
	d.eventually("it has been checked three times", func() bool {
		return testenv.Value[bool](t, d.control, "select check_at > created_at + interval '8 seconds' from spillway.reports where id = $1", id)
	})
	equal(t, "tasks sent, and time counted as an outage", testenv.Value[string](t, d.control,
		"select concat(dispatch, ' ', stalled = '0') from spillway.reports where id = $1", id), "1 t")
	acme.release()
	acme.expectFirstHours(id)
}

func (d *deployment) proxyTo(dependency string) (*testenv.Proxy, env) {
	if dependency == "store" {
		return d.proxy("SPILLWAY_S3_ENDPOINT", d.S3.Addr)
	}
	return d.proxy("SPILLWAY_SOURCE_URL", d.Postgres.Addr)
}

func TestInAnOutageReportsWaitWithoutSpendingAttempts(t *testing.T) {
	t.Parallel()
	for _, dependency := range []string{"source", "store"} {
		t.Run(dependency, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, setup{})
			network, through := d.proxyTo(dependency)
			d.startAPI()
			worker, acme, birch := d.startWorker(through), d.tenant("acme"), d.tenant("birch")
			interrupted := acme.hold(manyRows)

			network.Cut()
			acme.release()
			d.eventually("the breaker opens", func() bool { return breakerIsOpen(t, worker, dependency) })
			patient, doomed := birch.submit(firstHours), birch.submit(firstHours)
			testenv.Exec(t, d.control, "update spillway.reports set stalled = '59 minutes 57 seconds' where id = $1", doomed)
			birch.expectFailure(doomed, wire.CodeNotStarted, 0)
			matches(t, d.spillway("tenant", "show", "birch"), `reports_per_day +1 of`)

			network.Mend()
			birch.expectFirstHours(patient)
			acme.expectFile(interrupted, heldFile(manyRows), 2)
			equal(t, "the breaker is open", breakerIsOpen(t, worker, dependency), false)
			testenv.Exec(t, d.control, "update spillway.garbage set due_at = now()")
			d.eventually("only the published files are stored", func() bool { return d.holds(2, 0) })
		})
	}
}

func TestTimeSpentOnAHungDependencyIsNotBlamedOnTheReport(t *testing.T) {
	t.Parallel()
	for _, dependency := range []string{"source", "store"} {
		t.Run(dependency, func(t *testing.T) {
			t.Parallel()
			d := deploy(t, setup{plans: "default: {timeout: 4s}"})
			network, through := d.proxyTo(dependency)
			d.startAPI()
			d.startWorker(through)
			acme := d.tenant("acme")
			id := acme.hold(1)
			network.Hang()
			acme.release()
			d.eventually("the attempt ends", func() bool { return acme.get(id).Status != wire.StatusRunning })
			network.Mend()
			acme.expectFile(id, heldFile(1), 2)
		})
	}
}

func TestAnOutageCostsAReportOneAttemptHoweverManyWorkersMeetIt(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	store, through := d.proxyTo("store")
	d.startAPI()
	workers, acme := []*devstack.Program{d.startWorker(through), d.startWorker(through), d.startWorker(through)}, d.tenant("acme")
	seen := func(text string) func() bool {
		return func() bool {
			return !slices.ContainsFunc(workers, func(w *devstack.Program) bool { return !strings.Contains(w.Log(), text) })
		}
	}
	d.eventually("each has made a report", func() bool { acme.wait(acme.submit(firstHours)); return seen("succeeded")() })
	store.Cut()
	id := acme.submit(firstHours)
	d.eventually("each has met the outage", seen("breaker opened"))
	store.Mend()
	acme.expectFile(id, firstHoursOf["acme"], 2)
}

func TestRetriesStayWithinTheBudgetWhenOnlyTheQueriesFail(t *testing.T) {
	t.Parallel()
	const reports = 30
	d := deploy(t, setup{plans: "default: {concurrency: 100, max_queued: 100, " + roomy + "}"})
	d.startAPI()
	started := time.Now()
	worker, acme := d.startWorker(), d.tenant("acme")
	for range reports {
		acme.submit(`{"type":"fatal"}`)
	}
	retries := func() int { return metric(t, worker, `spillway_attempts_total{verdict="interrupted"}`) - reports }
	d.eventually("the reserve is spent", func() bool { return retries() >= bulkhead.RetryReserve })
	time.Sleep(4 * time.Second) // without a budget, the rest of the 60 retries would come in this time
	if n, most := retries(), bulkhead.RetryReserve+int(reports*bulkhead.RetryShare)+int(time.Since(started)/bulkhead.RetryTrickle); n > most {
		t.Errorf("%d retries, and the budget is %d", n, most)
	}
}

func TestOneTenantsFailingQueriesEndAfterThreeAttemptsAndOpenNoBreaker(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	worker, acme, birch := d.startWorker(), d.tenant("acme"), d.tenant("birch")
	for _, id := range []string{acme.submit(`{"type":"fatal"}`), acme.submit(`{"type":"fatal"}`)} {
		birch.expectFirstHours(birch.submit(firstHours))
		acme.expectFailure(id, wire.CodeSourceUnavailable, 3)
	}
	equal(t, "a breaker opened", strings.Contains(worker.Log(), "breaker opened"), false)
}

func TestARestartOfTheControlDatabaseGives503AndCostsNoAttempt(t *testing.T) {
	t.Parallel()
	control := ownPostgres(t)
	d := running(t, setup{control: control})
	acme, birch := d.tenant("acme"), d.tenant("birch")
	outlasting, finishing := acme.hold(1), birch.hold(1)
	expect503s := func() {
		acme.post(firstHours).problem(503, wire.CodeUnavailable)
		for _, call := range []string{"GET ", "POST /cancel", "DELETE "} {
			method, action, _ := strings.Cut(call, " ")
			acme.call(method, "/api/reports/"+outlasting+action, "").problem(503, wire.CodeUnavailable)
		}
		equal(t, "ready", devstack.CheckOps(t.Context(), d.api.OpsAddr, "/readyz") == nil, false)
	}

	control.Stop()
	expect503s()
	birch.release()
	d.eventually("the worker gives up the lease", func() bool { return d.queries(outlasting) == 0 })
	expect503s()
	acme.release()
	testenv.Check(t, control.Start(t.Context()))
	acme.expectFile(outlasting, heldFile(1), 1)
	birch.expectFile(finishing, heldFile(1), 1)
}

func TestARestartOfAServerThatIsBothControlAndSourceCostsNoAttempt(t *testing.T) {
	t.Parallel()
	server := ownPostgres(t)
	d := running(t, setup{control: server, source: server})
	acme := d.tenant("acme")
	id := acme.hold(1)
	server.Stop()
	testenv.Check(t, server.Start(t.Context()))
	d.source = testenv.Connect(t, d.env["SPILLWAY_SOURCE_URL"])
	acme.release()
	acme.expectFile(id, heldFile(1), 1)
}

func TestAHungControlDatabaseGives503(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	control, through := d.proxy("SPILLWAY_DATABASE_URL", d.Postgres.Addr)
	d.startAPI(through)
	acme := d.tenant("acme")
	id := acme.submit(firstHours)
	control.Hang()
	acme.post(firstHours).problem(503, wire.CodeUnavailable)
	acme.call("GET", "/api/reports/"+id, "").problem(503, wire.CodeUnavailable)
	control.Mend()
	d.eventually("it answers again", func() bool { return acme.call("GET", "/api/reports/"+id, "").status == 200 })
}

func TestTheProgramsCanStartBeforeTheirServers(t *testing.T) {
	t.Parallel()
	postgres := ownPostgres(t)
	d := deploy(t, setup{control: postgres, source: postgres, store: ownS3(t)})
	acme, servers := d.tenant("acme"), []*devstack.Process{postgres.Process, d.Redis.Process, d.S3.Process}
	for _, server := range servers {
		server.Stop()
	}
	d.startAPI()
	worker := d.startWorker()
	acme.post(firstHours).problem(503, wire.CodeUnavailable)
	d.eventually("the worker waits", func() bool { return strings.Contains(worker.Log(), "waiting for the source") })

	testenv.Check(t, postgres.Start(t.Context()))
	id := acme.submit(firstHours)
	for _, server := range servers[1:] {
		testenv.Check(t, server.Start(t.Context()))
	}
	acme.expectFirstHours(id)
}
