package e2e_test

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

func readSource(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), path))
	testenv.Check(t, err)
	return string(text)
}

func TestEachMetricInTheAlertsTheDashboardTheChartAndTheDocsIsExported(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI(toLoopback)
	worker, acme := d.startWorker(toLoopback), d.tenant("acme")
	receiver, schedule := acme.listen(newReceiver(t, 200)), acme.schedule("")
	d.passMidnight()
	acme.wait(acme.lastReport(schedule.ID))
	receiver.next()
	d.eventually("the delivery is counted", func() bool { return acme.deliveries(receiver.id)[0].Status == "delivered" })
	exported := send(t, "GET", "http://"+d.api.OpsAddr+"/metrics", "").body + send(t, "GET", "http://"+worker.OpsAddr+"/metrics", "").body

	for _, path := range []string{"deploy/monitoring/alerts.yaml", "deploy/monitoring/dashboard.json", "deploy/helm/spillway/templates/autoscaling.yaml", "docs/operating.md", "docs/runbook.md"} {
		named := regexp.MustCompile(`\b((?:spillway|process)_[a-z_]+)(?:\{(\w+)=~?\\?"([\w|]+))?`).FindAllStringSubmatch(readSource(t, path), -1)
		equal(t, path+" names metrics", len(named) > 0, true)
		for _, series := range named {
			for value := range strings.SplitSeq(series[3], "|") {
				pattern := "(?m)^" + series[1] + "(_count)?[ {]"
				if value != "" {
					pattern += ".*" + series[2] + `="` + value + `"`
				}
				equal(t, path+": "+pattern+" is exported", regexp.MustCompile(pattern).MatchString(exported), true)
			}
		}
	}
}

func TestEachAlertHasATestAndARunbookEntry(t *testing.T) {
	tests, runbook := readSource(t, "deploy/monitoring/alerts_test.yaml"), readSource(t, "docs/runbook.md")
	alerts := regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readSource(t, "deploy/monitoring/alerts.yaml"), -1)
	equal(t, "entries in the runbook", strings.Count(runbook, "\n## "), len(alerts))
	for _, alert := range alerts {
		equal(t, alert[1], strings.Contains(tests, "- alertname: "+alert[1]+"\n") && strings.Contains(runbook, "## "+alert[1]+"\n"), true)
	}
}

func TestOneTraceRunsFromTheRequestToTheUploadAndNothingSecretIsRecorded(t *testing.T) {
	t.Parallel()
	const traceID, callersSpan, value = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331", "a-private-value"
	var mu sync.Mutex
	var sent strings.Builder
	names, parents := map[string]string{callersSpan: "caller"}, map[string]string{}
	otlp := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var batch collector.ExportTraceServiceRequest
		if body, _ := io.ReadAll(r.Body); proto.Unmarshal(body, &batch) != nil {
			t.Error("the spans are not OTLP")
		}
		mu.Lock()
		defer mu.Unlock()
		sent.WriteString(batch.String())
		for _, resource := range batch.ResourceSpans {
			for _, span := range resource.ScopeSpans[0].Spans {
				if hex.EncodeToString(span.TraceId) == traceID {
					names[hex.EncodeToString(span.SpanId)], parents[span.Name] = span.Name, hex.EncodeToString(span.ParentSpanId)
				}
			}
		}
	}))
	t.Cleanup(otlp.Close)
	d, traced := deploy(t, setup{}), env{"OTEL_EXPORTER_OTLP_ENDPOINT": otlp.URL}
	api, worker, acme := d.startAPI(traced, withTokens), d.startWorker(traced), d.holder("acme", "ann")
	request := strings.Replace(firstHours, "{", `{"filters":[{"field":"email","op":"neq","value":"`+value+`"}],`, 1)
	accepted := acme.post(request, "Prefer: wait=30", "Traceparent: 00-"+traceID+"-"+callersSpan+"-01")
	report, requestID := decode[wire.Report](accepted, 202), accepted.header.Get("X-Request-Id")
	acme.post(strings.Replace(request, "email", "id", 1)).problem(422, wire.CodeInvalidRequest)
	acme.expectFailure(acme.submit(`{"type":"broken","filters":[{"field":"ratio","op":"eq","value":7654321098}]}`), wire.CodeInternal, 1)
	worker.Stop()
	api.Stop()

	mu.Lock()
	defer mu.Unlock()
	var edges []string
	for name, parent := range parents {
		edges = append(edges, names[parent]+" > "+name)
	}
	slices.Sort(edges)
	equal(t, "the trace", strings.Join(edges, ", "), "POST /api/reports > attempt, POST /api/reports > queue, attempt > query, attempt > upload, caller > POST /api/reports")
	for _, log := range []string{api.Log(), worker.Log()} {
		matches(t, log, `"request":"`+requestID+`".*"report":"`+report.ID)
		matches(t, log, `"request":"req_\w+".*"tenant":"acme"`)
	}
	for _, secret := range []string{value, "7654321098", acme.key, jwtSecret, "X-Amz-Signature", d.S3.SecretKey} {
		equal(t, secret+" is recorded", strings.Contains(api.Log()+worker.Log()+sent.String(), secret), false)
	}
}
