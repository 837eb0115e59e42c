package e2e_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

// described holds calls to the API's own description.
type described struct {
	t        *testing.T
	compiler *jsonschema.Compiler
	// untried is the operations that have not yet been seen to succeed.
	untried map[string]bool
}

func describe(d *deployment) *described {
	answer := send(d.t, "GET", d.api.URL()+"/openapi.json", "")
	s := &described{d.t, jsonschema.NewCompiler(), map[string]bool{}}
	s.compiler.AssertFormat()
	testenv.Check(d.t, s.compiler.AddResource("urn:api", decode[any](answer, 200)))
	for path, methods := range decode[struct{ Paths map[string]map[string]any }](answer, 200).Paths {
		for method := range methods {
			s.untried[method+" "+path] = true
		}
	}
	return s
}

func (s *described) check(text string, place ...string) {
	s.t.Helper()
	for i := range place {
		place[i] = strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(place[i])
	}
	schema, err := s.compiler.Compile("urn:api#/paths/" + strings.Join(place, "/"))
	if err == nil && text != "" {
		var value any
		if value, err = jsonschema.UnmarshalJSON(strings.NewReader(text)); err == nil {
			err = schema.Validate(value)
		}
	}
	if err != nil {
		s.t.Errorf("%v: %.300s: %v", place, text, err)
	}
}

func (s *described) call(c *tenant, status int, method, path, body string, headers ...string) response {
	s.t.Helper()
	r := c.call(method, path, body, headers...)
	equal(s.t, method+" "+path+" "+r.body, r.status, status)
	method, path = strings.ToLower(method), regexp.MustCompile(`(rep|wh|sch)_\w+`).ReplaceAllString(strings.Split(path, "?")[0], "{id}")
	if r.body == "" {
		s.check("", path, method, "responses", fmt.Sprint(status))
	} else {
		s.check(r.body, path, method, "responses", fmt.Sprint(status), "content", r.header.Get("Content-Type"), "schema")
	}
	if status < 300 {
		if delete(s.untried, method+" "+path); body != "" {
			s.check(body, path, method, "requestBody", "content", "application/json", "schema")
		}
	}
	return r
}

func TestRealAnswersMatchTheAPIsDescription(t *testing.T) {
	t.Parallel()
	control := ownPostgres(t)
	d := deploy(t, setup{control: control, plans: "default: {" + roomy + "}, one: {reports_per_minute: 1}"})
	d.startAPI(toLoopback)
	d.startWorker(toLoopback)
	s, acme, birch, idle := describe(d), d.tenant("acme"), d.tenant("birch", "one"), d.tenant("idle")
	const reports, wait = "/api/reports", "Prefer: wait=30"
	const summary = `{"type":"orders","from":"2026-01-01","to":"2026-01-02","format":"jsonl","reuse_within":60,"metadata":{"a":"b"},"limit":5,
		"filters":[{"any":[{"field":"id","op":"in","value":[1]},{"field":"id","op":"is_null"}]}],"aggregates":[{"fn":"sum","field":"total"}]}`

	webhook := "/api/webhooks/" + decode[wire.Webhook](s.call(acme, 201, "POST", "/api/webhooks", `{"url":"`+newReceiver(t, 500).URL+`"}`), 201).ID
	schedule := "/api/schedules/" + decode[wire.Schedule](s.call(acme, 201, "POST", "/api/schedules", `{"cron":"0 0 * * *","report":{"type":"held"}}`), 201).ID
	report := reports + "/" + decode[wire.Report](s.call(acme, 202, "POST", reports, summary, wait, "Idempotency-Key: k"), 202).ID
	failed := reports + "/" + decode[wire.Report](s.call(acme, 202, "POST", reports, `{"type":"broken"}`, wait), 202).ID
	s.call(acme, 200, "POST", reports, summary)
	s.call(acme, 200, "POST", reports+"?dry_run=true", firstHours)
	held := reports + "/" + acme.hold(1)
	s.call(acme, 200, "GET", held, "")
	s.call(acme, 200, "POST", held+"/cancel", "")
	equal(t, "the preview", s.call(acme, 200, "GET", report+"/preview", "").body, `{"columns":["sum_total"],"rows":[[null]],"total_rows":1}`+"\n")
	for _, path := range []string{reports, reports + "?limit=1", report, "/api/report-types", "/api/usage", "/api/webhooks", webhook, webhook + "/deliveries", "/api/schedules", schedule} {
		s.call(acme, 200, "GET", path, "")
		s.call(&tenant{d, "", "wrong"}, 401, "GET", path, "")
	}

	for _, path := range []string{reports, "/api/webhooks", "/api/schedules"} {
		s.call(idle, 200, "GET", path, "")
		s.call(acme, 400, "POST", path, "{")
		s.call(acme, 413, "POST", path, strings.Repeat(" ", 256<<10+1))
		s.call(acme, 415, "POST", path, "{}", "Content-Encoding: gzip")
		s.call(acme, 422, "POST", path, "{}")
	}
	s.call(acme, 422, "POST", reports, `{"type":"orders","from":"2026-01-01","to":"2026-12-31"}`)
	s.call(acme, 422, "POST", reports, firstHours, "Idempotency-Key: k")
	s.call(acme, 422, "GET", reports+"?limit=0", "")
	s.call(acme, 422, "GET", failed+"/preview", "")
	s.call(birch, 404, "GET", report+"/preview", "")
	s.call(birch, 202, "POST", reports, firstHours)
	s.call(birch, 429, "POST", reports, firstHours)
	for _, path := range []string{report, webhook, schedule} {
		s.call(acme, 204, "DELETE", path, "")
		s.call(acme, 404, "DELETE", path, "")
		s.call(acme, 404, "GET", path, "")
	}
	d.spillway("tenant", "suspend", "idle")
	d.eventually("the tenant is suspended", func() bool { return idle.call("GET", "/api/usage", "").status == 403 })
	s.call(idle, 403, "GET", "/api/usage", "")
	control.Stop()
	s.call(acme, 503, "GET", "/api/usage", "")
	equal(t, "operations that were not tried", fmt.Sprint(s.untried), "map[]")
}
