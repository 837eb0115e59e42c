package e2e_test

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

func TestATenantRequestsPollsDownloadsAndDeletesAReport(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	acme := d.tenant("acme")

	accepted := acme.post(`{"type":"orders","from":"2026-01-01","to":"2026-03-31","timezone":"Europe/Berlin","columns":["total","created_at"],
		"filters":[{"any":[{"field":"id","op":"in","value":[2,3,2156,2158,7000000000000000123]}]}],"headers":"labels","name":"Q1 März","metadata":{"job":"7"}}`,
		"Content-Type: application/x-www-form-urlencoded")
	queued := decode[wire.Report](accepted, 202)
	accepted.expectHeader("Location", "/api/reports/"+queued.ID)
	equal(t, "status", queued.Status, wire.StatusQueued)
	equal(t, "range", fmt.Sprint(*queued.Range), "{2025-12-31 23:00:00 +0000 UTC 2026-03-31 22:00:00 +0000 UTC}")
	polled := acme.call("GET", "/api/reports/"+queued.ID, "", "Prefer: respond-async, wait=1")
	equal(t, "status after a wait", decode[wire.Report](polled, 200).Status, wire.StatusQueued)
	polled.expectHeader("Retry-After", "1")
	polled.expectHeader("Preference-Applied", "wait=1")

	d.startWorker()
	const want = "Total,created_at\n2.50,2026-01-01T03:00:00+01:00\n2695.00,2026-03-31T22:00:00+02:00\n"
	report, file := acme.download(queued.ID)
	result := report.Result
	equal(t, "the file", file, want)
	equal(t, "the result", fmt.Sprintln(result.Filename, result.Rows, result.Bytes, result.SHA256), fmt.Sprintf("Q1 März.csv 2 %d %x\n", len(want), sha256.Sum256([]byte(want))))
	equal(t, "metadata", report.Metadata["job"], "7")
	equal(t, "retention", report.ExpiresAt.Sub(*report.FinishedAt), 168*time.Hour)
	equal(t, "the link's life", time.Until(result.URLExpiresAt).Round(time.Minute), 5*time.Minute)
	equal(t, "the snapshot was taken during the run", result.SnapshotAt.After(*report.StartedAt) && result.SnapshotAt.Before(*report.FinishedAt), true)
	equal(t, "cancelling a finished report", decode[wire.Report](acme.call("POST", "/api/reports/"+report.ID+"/cancel", ""), 200).Status, wire.StatusSucceeded)

	echoed, err := json.Marshal(report.Request)
	testenv.Check(t, err)
	equal(t, "the request keeps its digits", strings.Contains(string(echoed), "7000000000000000123"), true)
	again := decode[wire.Report](acme.post(string(echoed), "Prefer: wait=999"), 202)
	equal(t, "the same request again", send(t, "GET", again.Result.URL, "").body, want)

	page := acme.list("?limit=1&status=succeeded")
	equal(t, "the newest, without a link", page.Reports[0].ID+page.Reports[0].Result.URL, again.ID)
	equal(t, "the next page", acme.list("?cursor=" + *page.NextCursor).Reports[0].ID, report.ID)
	equal(t, "other lists", len(acme.list("?status=failed").Reports)+len(acme.list("?schedule_id=sch_1").Reports), 0)

	equal(t, "delete", acme.call("DELETE", "/api/reports/"+report.ID, "").status, 204)
	acme.call("GET", "/api/reports/"+report.ID, "").problem(404, wire.CodeNotFound)
	equal(t, "the deleted file's link", send(t, "GET", result.URL, "").status, 404)

	again.Result.SHA256 = strings.Repeat("0", 64)
	equal(t, "the client checks the hash", errors.Is(acme.client().Download(t.Context(), &again, io.Discard), client.ErrCorrupt), true)
}

func TestAGzippedFileIsServedAsSuch(t *testing.T) {
	t.Parallel()
	acme := running(t, setup{}).tenant("acme")
	report, _ := acme.download(acme.submit(strings.Replace(firstHours, "{", `{"compression":"GZIP",`, 1)))
	stored := send(t, "GET", report.Result.URL, "")
	stored.expectHeader("Content-Type", "application/gzip")
	stored.expectHeader("Content-Disposition", "attachment; filename=orders_2026-01-01_2026-01-01.csv.gz")
	reader, err := gzip.NewReader(strings.NewReader(stored.body))
	testenv.Check(t, err)
	file, err := io.ReadAll(reader)
	testenv.Check(t, err)
	equal(t, "the file", string(file), firstHoursOf["acme"])
}

func TestTenantsShareAConnectionAndAnIdempotencyKeyAndNothingElse(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	d.startWorker(env{"SPILLWAY_SOURCE_POOL_SIZE": "1"})
	acme, birch := d.tenant("acme"), d.tenant("birch")

	acmes, birches := acme.submit(firstHours, "Idempotency-Key: k"), birch.submit(firstHours, "Idempotency-Key: k")
	inTokyo := acme.submit(`{"type":"orders","from":"2026-01-01","to":"2026-01-01T10:00","timezone":"Asia/Tokyo","columns":["created_at"]}`)
	for _, method := range []string{"GET ", "POST /cancel", "DELETE "} {
		method, action, _ := strings.Cut(method, " ")
		birch.call(method, "/api/reports/"+acmes+action, "").problem(404, wire.CodeNotFound)
	}
	acme.expectFirstHours(acmes)
	acme.expectFile(inTokyo, "created_at\n2026-01-01T09:00:00+09:00\n", 1)
	birch.expectFirstHours(birches)
	equal(t, "birch's reports", len(birch.list("").Reports), 1)
}

func TestOneTenantsBacklogDoesNotStandBeforeAnothersReport(t *testing.T) {
	t.Parallel()
	d := running(t, setup{})
	acme, birch := d.tenant("acme"), d.tenant("birch")
	backlog := []string{acme.hold(1), acme.hold(1)}
	for range 10 {
		backlog = append(backlog, acme.submit(heldReport))
	}
	birch.expectFirstHours(birch.submit(firstHours))
	equal(t, "acme's running reports", len(acme.list("?status=running").Reports), 2)

	acme.release()
	for _, id := range backlog {
		acme.expectFile(id, heldFile(1), 1)
	}
}

// It runs alone, because it holds the programs to a promised time.
func TestCancellingStopsTheQueryAndTheUploadAndFreesTheSlot(t *testing.T) {
	d := deploy(t, setup{plans: "default: {concurrency: 1, " + roomy + "}"})
	d.startAPI()
	d.startWorker(env{"SPILLWAY_WORKER_CONCURRENCY": "1"})
	acme := d.tenant("acme")
	for _, c := range []struct {
		method, action string
		rows           int
	}{{"POST", "/cancel", manyRows}, {"DELETE", "", manyRows}, {"POST", "/cancel", 1}} {
		id := acme.hold(c.rows)
		next := acme.submit(firstHours)
		if c.rows == manyRows {
			d.eventually("progress shows", func() bool {
				progress := acme.get(id).Progress
				return progress.Rows > 9000 && progress.Bytes > 9_000_000 && progress.EstimatedRows != nil
			})
		}
		equal(t, "the answer", acme.call(c.method, "/api/reports/"+id+c.action, "").status/100, 2)
		testenv.Eventually(t, 2*time.Second, "the work has stopped and the next has started", func() bool {
			_, uploads := d.stored()
			return d.queries(id) == 0 && len(uploads) == 0 && acme.get(next).Status != wire.StatusQueued
		})
		acme.expectFirstHours(next)
		if c.method == "POST" {
			equal(t, "a second cancel", decode[wire.Report](acme.call("POST", "/api/reports/"+id+"/cancel", ""), 200).Status, wire.StatusCanceled)
		}
	}
	equal(t, "only the three finished files are stored", d.holds(3, 0), true)
}

func TestCapsAndErrorsFailAReportOnceAndLeaveNothing(t *testing.T) {
	t.Parallel()
	size := len(firstHoursOf["birch"])
	d := running(t, setup{plans: fmt.Sprintf("rows: {max_rows: 3}, bytes: {max_bytes: %d}, large: {max_bytes: 9MiB}, time: {timeout: 1s}", size)})
	acme, birch, large, slow := d.tenant("acme", "rows"), d.tenant("birch", "bytes"), d.tenant("large", "large"), d.tenant("slow", "time")
	testenv.Exec(t, d.source, "insert into holds values ('large', 20000), ('slow', 1)")
	until := func(hour string) string { return strings.Replace(firstHours, "04", hour, 1) }

	report, _ := acme.download(acme.submit(until("05")))
	equal(t, "rows at the cap", report.Result.Rows, 3)
	acme.expectFailure(acme.submit(until("07")), wire.CodeTooManyRows, 1)
	birch.expectFirstHours(birch.submit(firstHours))
	birch.expectFailure(birch.submit(until("06")), wire.CodeTooLarge, 1)
	large.expectFailure(large.submit(heldReport), wire.CodeTooLarge, 1)
	slow.expectFailure(slow.submit(heldReport), wire.CodeTimeout, 1)
	message := acme.expectFailure(acme.submit(`{"type":"broken"}`), wire.CodeInternal, 1)
	equal(t, "what the tenant is told", message, "The report could not be made. The operator's log has the cause.")
	d.eventually("nothing is left of the failures", func() bool { return d.holds(2, 0) && d.queries("rep_") == 0 })
}

func TestAWorkerChecksARequestAgainstItsOwnCatalog(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	d.startWorker(env{"SPILLWAY_CONFIG": writeFile(t, strings.Replace(datasetsYAML, "- {name: email", "# - {name: email", 1))})
	acme := d.tenant("acme")
	acme.expectFailure(acme.submit(firstHours), wire.CodeInternal, 1)
}
