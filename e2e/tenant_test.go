package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

const (
	firstHours = `{"type":"orders","from":"2026-01-01","to":"2026-01-01T04:00"}`
	heldReport = `{"type":"held"}`
	// manyRows of a held report fill more than one part of an upload.
	manyRows = 10_000
)

var firstHoursOf = map[string]string{
	"acme":  "id,created_at,email,total\n0,2026-01-01T00:00:00Z,user0@example.com,0.00\n2,2026-01-01T02:00:00Z,user2@example.com,2.50\n",
	"birch": "id,created_at,email,total\n1,2026-01-01T01:00:00Z,user1@example.com,1.25\n3,2026-01-01T03:00:00Z,user3@example.com,3.75\n",
}

type response struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// try takes headers as "Name: value".
func try(ctx context.Context, method, url, body string, headers ...string) (response, error) {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Transfer-Encoding" {
			request.ContentLength = -1
		} else {
			request.Header.Set(name, value)
		}
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return response{}, err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	return response{status: answer.StatusCode, header: answer.Header, body: string(text)}, err
}

func send(t *testing.T, method, url, body string, headers ...string) response {
	t.Helper()
	r, err := try(t.Context(), method, url, body, headers...)
	testenv.Check(t, err)
	r.t = t
	return r
}

func decode[Body any](r response, status int) (body Body) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.body), &body); err != nil || r.status != status {
		r.t.Fatalf("got %d %.500s (%v), want %d", r.status, r.body, err, status)
	}
	return body
}

func (r response) problem(status int, code wire.Code) wire.Problem {
	r.t.Helper()
	problem := decode[wire.Problem](r, status)
	if problem.Code != code || problem.Status != status || r.header.Get("Content-Type") != "application/problem+json" {
		r.t.Errorf("got %s as %s, want the problem %s", r.body, r.header.Get("Content-Type"), code)
	}
	if mustWait := status == 429 || status == 503; mustWait && (problem.RetryAfter < 1 || r.header.Get("Retry-After") != fmt.Sprint(problem.RetryAfter)) {
		r.t.Errorf("%s came with Retry-After: %q", r.body, r.header.Get("Retry-After"))
	}
	return problem
}

func (r response) expectHeader(name, want string) {
	r.t.Helper()
	equal(r.t, name, r.header.Get(name), want)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

type tenant struct {
	*deployment
	id, key string
}

// client outlasts any outage that a test makes.
func (c *tenant) client() *client.Client {
	patient := client.New(c.api.URL(), c.key)
	patient.MaxRetries = 100
	return patient
}

func (c *tenant) call(method, path, body string, headers ...string) response {
	c.t.Helper()
	return send(c.t, method, c.api.URL()+path, body, append([]string{"Authorization: Bearer " + c.key}, headers...)...)
}

func (c *tenant) post(body string, headers ...string) response {
	c.t.Helper()
	return c.call("POST", "/api/reports", body, headers...)
}

func (c *tenant) submit(body string, headers ...string) string {
	c.t.Helper()
	return decode[wire.Report](c.post(body, headers...), 202).ID
}

func (c *tenant) get(id string) wire.Report {
	c.t.Helper()
	return decode[wire.Report](c.call("GET", "/api/reports/"+id, ""), 200)
}

func (c *tenant) list(query string) wire.ReportList {
	c.t.Helper()
	return decode[wire.ReportList](c.call("GET", "/api/reports"+query, ""), 200)
}

func (c *tenant) wait(id string) *wire.Report {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), testenv.Patience)
	defer cancel()
	report, err := c.client().Wait(ctx, id)
	if report == nil {
		c.t.Fatalf("%v; the report is %+v", err, c.get(id))
	}
	return report
}

// download waits for the report, and checks its SHA-256 on the way.
func (c *tenant) download(id string) (*wire.Report, string) {
	c.t.Helper()
	report := c.wait(id)
	var file strings.Builder
	testenv.Check(c.t, c.client().Download(c.t.Context(), report, &file))
	return report, file.String()
}

func (c *tenant) expectFile(id, want string, attempts int) {
	c.t.Helper()
	report, file := c.download(id)
	equal(c.t, "the file", file, want)
	equal(c.t, "attempts", report.Attempts, attempts)
}

func (c *tenant) expectFirstHours(id string) {
	c.t.Helper()
	c.expectFile(id, firstHoursOf[c.id], 1)
}

func (c *tenant) expectFailure(id string, code wire.Code, attempts int) (message string) {
	c.t.Helper()
	report := c.wait(id)
	if report.Status != wire.StatusFailed || report.Error.Code != code || report.Result != nil || report.Attempts != attempts {
		c.t.Fatalf("got %s with %v after %d attempts, want %s after %d", report.Status, report.Error, report.Attempts, code, attempts)
	}
	return report.Error.Message
}

// hold starts a held report, and returns once it has gone silent with its upload, if any, open.
func (c *tenant) hold(rows int) string {
	c.t.Helper()
	testenv.Exec(c.t, c.source, "insert into holds values ($1, $2) on conflict (tenant) do update set rows = $2, released = false", c.id, rows)
	id := c.submit(heldReport)
	c.eventually("the report is held", func() bool {
		_, uploads := c.stored()
		return c.isHeld(id, "") && (rows < manyRows || strings.Contains(strings.Join(uploads, " "), id))
	})
	return id
}

// isHeld can be narrowed to one claim of the report, by its number.
func (c *tenant) isHeld(id, claim string) bool {
	return testenv.Value[bool](c.t, c.source,
		"select exists (select from pg_stat_activity where application_name like 'spillway ' || $1 || ' %' || $2 and wait_event = 'PgSleep')", id, claim)
}

func (c *tenant) release() {
	c.t.Helper()
	testenv.Exec(c.t, c.source, "update holds set released = true where tenant = $1", c.id)
}

func heldFile(rows int) string {
	file, padding := []byte("n,padding\n"), strings.Repeat("x", 1000)
	for n := 1; n <= rows; n++ {
		file = fmt.Appendf(file, "%d,%s\n", n, padding)
	}
	return string(file)
}
