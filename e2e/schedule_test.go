package e2e_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/source"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// schedule asks for yesterday's orders every midnight. more is further fields, each with its comma.
func (c *tenant) schedule(more string) wire.Schedule {
	c.t.Helper()
	return decode[wire.Schedule](c.call("POST", "/api/schedules", `{`+more+`"cron":"0 0 * * *","period":"previous_day","report":{"type":"orders"}}`), 201)
}

// passMidnight makes every daily schedule's last occurrence due.
func (d *deployment) passMidnight() {
	testenv.Exec(d.t, d.control, "update spillway.schedules set next_wall = next_wall - interval '1 day', due_at = now()")
}

func (c *tenant) lastReport(scheduleID string) string {
	var id *string
	c.eventually("the schedule has run", func() bool {
		id = decode[wire.Schedule](c.call("GET", "/api/schedules/"+scheduleID, ""), 200).LastReportID
		return id != nil
	})
	return *id
}

func TestAScheduleRunsWithItsMakersRestrictions(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI(withTokens)
	d.startWorker()
	d.startWorker()
	ann := d.holder("acme", "ann", `"hidden_columns":["email","total","id"]`, `"filters":[{"field":"id","op":"lt","value":0}]`)
	schedule := ann.schedule(`"timezone":"Asia/Tokyo","overlap":"1h",`)
	start := schedule.NextRunAt.Add(-49 * time.Hour)
	equal(t, "the next run, in UTC", schedule.NextRunAt.Format("15:04"), "15:00")
	testenv.Exec(t, d.source, "insert into orders (id, tenant, created_at) values (-1, 'acme', $1::timestamptz - interval '1 microsecond'), (-2, 'acme', $1), (9999, 'acme', $1)", start)

	d.passMidnight()
	id := ann.lastReport(schedule.ID)
	ann.expectFile(id, "created_at\n"+start.Add(9*time.Hour).Format(time.DateOnly)+"T23:00:00+09:00\n", 1)
	ann.wait(ann.submit(firstHours))
	listed := ann.list("?schedule_id=" + schedule.ID).Reports
	equal(t, "the schedule's reports", fmt.Sprintln(len(listed), *listed[0].ScheduleID, listed[0].CreatedBy), fmt.Sprintln(1, schedule.ID, "ann"))
	equal(t, "another user's list of them", len(d.holder("acme", "bob").list("?schedule_id="+schedule.ID).Reports), 0)
	equal(t, "delete", ann.call("DELETE", "/api/schedules/"+schedule.ID, "").status, 204)
	equal(t, "its report stays", ann.get(id).Status, wire.StatusSucceeded)
}

func TestOnAStandbyAnOccurrenceWaitsForItsPeriodToBeReplayed(t *testing.T) {
	t.Parallel()
	primary := ownPostgres(t)
	d := deploy(t, setup{source: primary})
	standbyURL := d.startStandby(primary)
	standby := testenv.Connect(t, standbyURL)
	src, err := source.Open(standbyURL, 1, "")
	testenv.Check(t, err)
	defer src.Close()
	replayed := func(until time.Time) bool {
		ok, err := src.Replayed(t.Context(), until)
		testenv.Check(t, err)
		return ok
	}

	before := time.Now()
	testenv.Exec(t, d.source, "insert into holds values ('acme', 1)")
	d.eventually("a commit is replayed", func() bool {
		return replayed(before) && testenv.Value[int](t, standby, "select count(*) from holds") == 1
	})
	testenv.Exec(t, standby, "select pg_wal_replay_pause()")
	d.eventually("replay has paused", func() bool {
		return testenv.Value[string](t, standby, "select pg_get_wal_replay_pause_state()") == "paused"
	})
	testenv.Exec(t, d.source, "delete from holds")
	end := time.Now()
	testenv.Exec(t, d.source, "checkpoint") // the primary speaks after the end, and commits nothing
	d.eventually("the standby has heard from its primary", func() bool {
		return testenv.Value[bool](t, standby, "select last_msg_send_time > $1 from pg_stat_wal_receiver", end)
	})
	equal(t, "while paused: an earlier period, and this one", fmt.Sprint(replayed(before), replayed(end)), "true false")
	testenv.Exec(t, standby, "select pg_wal_replay_resume()")
	d.eventually("the standby has caught up", func() bool { return replayed(end) })

	d.startAPI()
	d.startWorker(env{"SPILLWAY_SOURCE_URL": standbyURL})
	acme := d.tenant("acme")
	id := acme.schedule("").ID
	d.passMidnight()
	equal(t, "the report", acme.wait(acme.lastReport(id)).Status, wire.StatusSucceeded)
}
