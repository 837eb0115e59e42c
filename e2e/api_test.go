package e2e_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

func TestBadInputIsRefusedWithItsCauseAndCreatesNothing(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	acme := d.tenant("acme")
	with := func(field string) string { return strings.Replace(firstHours, "{", "{"+field+",", 1) }
	const limit = 256 << 10
	padded := func(size int) string { return firstHours + strings.Repeat(" ", size-len(firstHours)) }

	for _, c := range []struct {
		call, body, header string
		status             int
		code               wire.Code
		says               string
	}{
		{"POST /api/reports", "", "", 400, wire.CodeMalformedJSON, "empty"},
		{"POST /api/reports", "{'type': 'orders'}", "", 400, wire.CodeMalformedJSON, "line 1, column 2"},
		{"POST /api/reports", padded(limit + 1), "", 413, wire.CodeBodyTooLarge, "256 KiB"},
		{"POST /api/reports", padded(limit + 1), "Transfer-Encoding: chunked", 413, wire.CodeBodyTooLarge, "256 KiB"},
		{"POST /api/reports", firstHours, "Content-Encoding: gzip", 415, wire.CodeUnsupportedEncoding, "uncompressed"},
		{"POST /api/reports", strings.Repeat("[", limit), "", 422, wire.CodeInvalidRequest, "8 levels"},
		{"POST /api/reports", with(`"name":"a\u0000"`), "", 422, wire.CodeInvalidRequest, "body.name: contains a NUL"},
		{"POST /api/reports", with(`"filter":"id > 1"`), "", 422, wire.CodeInvalidRequest, `use "filters"`},
		{"POST /api/reports", with(`"columns":["password"]`), "", 422, wire.CodeInvalidRequest, "use one of id, created_at, email, total"},
		{"POST /api/reports", `{"type":"orders","from":"9999-12-31","to":"9999-12-31"}`, "", 422, wire.CodeInvalidRequest, "body.to"},
		{"POST /api/reports", firstHours, "Idempotency-Key: \xff", 422, wire.CodeInvalidRequest, "header.Idempotency-Key"},
		{"POST /api/reports", firstHours, "Idempotency-Key: " + strings.Repeat("k", 256), 422, wire.CodeInvalidRequest, "1 to 255"},
		{"POST /api/reports?dry_run=perhaps", firstHours, "", 422, wire.CodeInvalidRequest, "use true or false"},
		{"POST /api/reports?dry_run=true%", firstHours, "", 422, wire.CodeInvalidRequest, "percent-encode"},
		{"POST /api/reports?dry_run=false&dry_run=true", firstHours, "", 422, wire.CodeInvalidRequest, "more than once"},
		{"POST /api/reports?dryrun=true", firstHours, "", 422, wire.CodeInvalidRequest, "the parameters are dry_run"},
		{"GET /api/reports?limit=0", "", "", 422, wire.CodeInvalidRequest, "query.limit"},
		{"GET /api/reports?limit=99999999999999999999", "", "", 422, wire.CodeInvalidRequest, "query.limit"},
		{"GET /api/reports?status=done", "", "", 422, wire.CodeInvalidRequest, "succeeded"},
		{"GET /api/reports?cursor=%00", "", "", 422, wire.CodeInvalidRequest, "query.cursor"},
		{"GET /api/reports?schedule_id=%00", "", "", 422, wire.CodeInvalidRequest, "query.schedule_id"},
		{"GET /api/reports/rep_%00", "", "", 404, wire.CodeNotFound, "no such report"},
		{"POST /api/reports/%ff/cancel", "", "", 404, wire.CodeNotFound, "no such report"},
		{"DELETE /api/reports/%00", "", "", 404, wire.CodeNotFound, "no such report"},
		{"GET /api/exports", "", "", 404, wire.CodeNotFound, "/openapi.json"},
		{"PUT /api/reports", firstHours, "", 405, wire.CodeMethodNotAllowed, "GET, POST"},
		{"POST /api/reports", firstHours, "Authorization: Bearer spw_wrong", 401, wire.CodeUnauthenticated, "Bearer"},
		{"POST /api/reports", firstHours, "Authorization: " + acme.key, 401, wire.CodeUnauthenticated, "Bearer"},
		{"GET /api/report-types", "", "Authorization: ", 401, wire.CodeUnauthenticated, "Bearer"},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		if problem := acme.call(method, path, c.body, cmp.Or(c.header, "Accept: text/html")).problem(c.status, c.code); !strings.Contains(problem.Error(), c.says) {
			t.Errorf("%s %.80s: got %s, want it to say %q", c.call, c.body, problem.Error(), c.says)
		}
	}
	tooLong := acme.post(`{"type":"orders","from":"2026-01-01","to":"2026-04-01"}`).problem(422, wire.CodeInvalidRequest)
	equal(t, "windows", fmt.Sprint(tooLong.Windows), "[{2026-01-01 2026-03-31} {2026-04-01 2026-04-01}]")

	for _, query := range []string{"?dry_run=true", "?dry_run"} {
		checked := decode[struct{ Request json.RawMessage }](acme.call("POST", "/api/reports"+query, padded(limit)), 200)
		equal(t, "the dry run", string(checked.Request), `{"type":"orders","from":"2026-01-01","to":"2026-01-01T04:00:00","timezone":"UTC","time_field":"created_at",`+
			`"columns":["id","created_at","email","total"],"format":"csv","compression":"none","csv":{"delimiter":",","bom":false,"escape_formulas":true},"headers":"names"}`)
	}
	equal(t, "rows created", testenv.Value[int](t, d.control, "select (select count(*) from spillway.reports) + (select count(*) from spillway.usage)"), 0)
}

// It runs alone, because on a busy machine Redis can miss its deadline, and the count is then not exact.
func TestEachLimitRefusesWith429AndLeavesTheOthersAlone(t *testing.T) {
	d := deploy(t, setup{plans: "daily: {reports_per_day: 1}, queue: {max_queued: 1}, calls: {submissions_per_minute: 2, reads_per_minute: 2}"})
	d.startAPI()

	usual := d.tenant("usual")
	first := usual.post(firstHours)
	first.expectHeader("RateLimit-Policy", `"reports";q=5;w=60, "daily";q=60;w=86400`)
	first.expectHeader("RateLimit", `"reports";r=4;t=12`)
	for range 4 {
		usual.submit(firstHours)
	}
	wait := usual.post(firstHours).problem(429, wire.CodeRateLimited).RetryAfter
	equal(t, "Retry-After is at most a token's time", wait <= 12, true)

	for plan, code := range map[string]wire.Code{"daily": wire.CodeQuotaExceeded, "queue": wire.CodeQueueFull} {
		c := d.tenant(plan, plan)
		id := c.submit(firstHours, `Idempotency-Key: "a\"b"`)
		c.post(firstHours).problem(429, code)
		equal(t, "a repeat past the limit", c.submit(strings.Replace(firstHours, "T04", " 04", 1), `Idempotency-Key: a"b`), id)
		c.post(heldReport, `Idempotency-Key: a"b`).problem(422, wire.CodeIdempotencyMismatch)
	}

	calls := d.tenant("calls", "calls")
	id := calls.submit(firstHours)
	calls.post("not JSON").problem(400, wire.CodeMalformedJSON)
	calls.post(firstHours, "X-Forwarded-For: 192.0.2.7").problem(429, wire.CodeRateLimited)
	calls.get(id)
	calls.get(id)
	refused := calls.call("GET", "/api/reports", "")
	refused.problem(429, wire.CodeRateLimited)
	refused.expectHeader("RateLimit-Policy", `"reads";q=2;w=60`)
	equal(t, "a cancel past both limits", calls.call("POST", "/api/reports/"+id+"/cancel", "").status, 200)
}

// It runs alone, because on a busy machine Redis can miss its deadline, and the count is then not exact.
func TestAClientThatWaitsForRetryAfterIsAdmitted(t *testing.T) {
	d := deploy(t, setup{plans: "default: {reads_per_minute: 40}"})
	d.startAPI()
	acme := d.tenant("acme")

	testenv.Exec(t, d.control, "update spillway.tenants set bucket_full_at = clock_timestamp() + interval '48.9 seconds'")
	equal(t, "Retry-After with under a second left", acme.post(firstHours).problem(429, wire.CodeRateLimited).RetryAfter, 1)
	time.Sleep(time.Second)
	acme.submit(firstHours)

	var last response
	d.eventually("reads are refused", func() bool { last = acme.call("GET", "/api/report-types", ""); return last.status != 200 })
	time.Sleep(time.Duration(last.problem(429, wire.CodeRateLimited).RetryAfter) * time.Second)
	acme.list("")
}

func TestTheAPIDescribesItselfAndItsDatasetsButNotTheSource(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI()
	answer := d.tenant("acme").call("GET", "/api/report-types", "")
	orders := decode[wire.ReportTypeList](answer, 200).ReportTypes[0]
	equal(t, "orders", fmt.Sprintln(orders.Name, orders.Description, orders.TimeFields, orders.MaxSpanDays, orders.Key), "orders One row per order. [created_at] 90 [id]\n")
	equal(t, "email", fmt.Sprint(orders.Columns[2].Operators), "[eq neq in not_in contains not_contains starts_with is_null not_null matches]")
	total := orders.Columns[3]
	equal(t, "total", fmt.Sprintln(total.Label, total.Type, *total.Precision, *total.Scale, total.Operators), "Total decimal 12 2 []\n")
	for _, private := range []string{"total_cents", "public.", "tenant", "password"} {
		equal(t, "mentions "+private, strings.Contains(answer.body, private), false)
	}

	type operation struct {
		RequestBody *struct{ Required bool }
		Responses   map[string]any
	}
	described := decode[struct {
		Paths map[string]map[string]operation
	}](send(t, "GET", d.api.URL()+"/openapi.json", ""), 200)
	equal(t, "paths", fmt.Sprint(slices.Sorted(maps.Keys(described.Paths))), "[/api/report-types /api/reports /api/reports/{id} /api/reports/{id}/cancel /api/reports/{id}/preview "+
		"/api/schedules /api/schedules/{id} /api/usage /api/webhooks /api/webhooks/{id} /api/webhooks/{id}/deliveries]")
	submit := described.Paths["/api/reports"]["post"]
	equal(t, "the body is described", submit.RequestBody.Required, true)
	equal(t, "answers", fmt.Sprint(slices.Sorted(maps.Keys(submit.Responses))), "[200 202 307 400 401 403 413 415 422 429 500 503]")
}
