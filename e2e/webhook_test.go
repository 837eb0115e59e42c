package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/spillway-reports/spillway/internal/testenv"
	"github.com/spillway-reports/spillway/wire"
)

const noAnswer = 0

var toLoopback = env{"SPILLWAY_WEBHOOK_ALLOW_CIDRS": "127.0.0.0/8"}

// receiver is an endpoint on loopback, which answers with its status, or never.
type receiver struct {
	*httptest.Server
	t          *testing.T
	status     atomic.Int32
	calls      chan received
	id, secret string
}

type received struct {
	header http.Header
	body   []byte
}

func newReceiver(t *testing.T, status int32) *receiver {
	r := &receiver{t: t, calls: make(chan received, 10_000)}
	r.status.Store(status)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		status := r.status.Load()
		if r.calls <- (received{request.Header, body}); status != noAnswer {
			w.WriteHeader(int(status))
			return
		}
		select {
		case <-request.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (c *tenant) listen(r *receiver) *receiver {
	c.t.Helper()
	webhook := decode[wire.Webhook](c.call("POST", "/api/webhooks", `{"url":"`+r.URL+`"}`), 201)
	r.id, r.secret = webhook.ID, webhook.Secret
	return r
}

func (c *tenant) deliveries(webhookID string) []wire.Delivery {
	c.t.Helper()
	return decode[wire.DeliveryList](c.call("GET", "/api/webhooks/"+webhookID+"/deliveries", ""), 200).Deliveries
}

// next verifies a delivery, and gives its id and its event.
func (r *receiver) next() (id string, event wire.Event) {
	r.t.Helper()
	select {
	case call := <-r.calls:
		verifier, err := standardwebhooks.NewWebhook(r.secret)
		testenv.Check(r.t, err)
		testenv.Check(r.t, verifier.Verify(call.body, call.header))
		testenv.Check(r.t, json.Unmarshal(call.body, &event))
		return call.header.Get("Webhook-Id"), event
	case <-time.After(testenv.Patience):
		r.t.Fatal("nothing was delivered")
		return "", event
	}
}

func TestEndpointsHearOfTheirOwnReportsAndTheOperatorOfAll(t *testing.T) {
	t.Parallel()
	d, operator := deploy(t, setup{}), newReceiver(t, 200)
	operator.secret = "whsec_" + jwtSecret
	expectExit(t, d.with(env{"SPILLWAY_WEBHOOK_URL": operator.URL}), "SPILLWAY_WEBHOOK_SECRET", "worker")
	d.startAPI(toLoopback)
	d.startWorker(toLoopback, env{"SPILLWAY_WEBHOOK_URL": operator.URL, "SPILLWAY_WEBHOOK_SECRET": operator.secret})
	acme, birch := d.tenant("acme"), d.tenant("birch")
	acmes, birches := acme.listen(newReceiver(t, 204)), birch.listen(newReceiver(t, 200))
	equal(t, "the secret later", decode[wire.Webhook](acme.call("GET", "/api/webhooks/"+acmes.id, ""), 200).Secret, "")

	summary := func(r *receiver) string {
		_, e := r.next()
		equal(t, "the event has a link", e.Data.Result != nil && e.Data.Result.URL != "", false)
		return fmt.Sprintln(e.Type, e.Tenant, e.Data.ID, e.Data.Status, e.Data.Metadata, e.Timestamp.Equal(*e.Data.FinishedAt))
	}
	acme.call("POST", "/api/reports/"+acme.hold(1)+"/cancel", "")
	want := "report.succeeded acme " + acme.submit(`{"type":"orders","from":"2026-01-01","to":"2026-01-01","metadata":{"to":"ann"}}`) + " succeeded map[to:ann] true\n"
	equal(t, "a success", summary(acmes)+summary(operator), want+want)
	want = "report.failed birch " + birch.submit(`{"type":"broken"}`) + " failed map[] true\n"
	equal(t, "a failure", summary(birches)+summary(operator), want+want)
	equal(t, "other deliveries", len(acmes.calls)+len(birches.calls)+len(operator.calls), 0)

	acme.call("POST", "/api/webhooks?dry_run=true", `{"url":"`+acmes.URL+`"}`).problem(422, wire.CodeInvalidRequest)
	for range 4 {
		acme.listen(newReceiver(t, 200))
	}
	matches(t, acme.call("POST", "/api/webhooks", `{"url":"`+acmes.URL+`"}`).problem(422, wire.CodeInvalidRequest).Errors[0].Message, "may have 5")
	equal(t, "delete", acme.call("DELETE", "/api/webhooks/"+acmes.id, "").status, 204)
	acme.listen(acmes)
}

func TestADeliveryIsRetriedForADayUnlessItsEndpointIsGone(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI(toLoopback)
	d.startWorker(toLoopback)
	acme := d.tenant("acme")
	flaky, broken, gone := acme.listen(newReceiver(t, 500)), acme.listen(newReceiver(t, 503)), acme.listen(newReceiver(t, 410))
	reportID := acme.submit(firstHours)
	first, _ := flaky.next()
	flaky.status.Store(200)
	equal(t, "delete", acme.call("DELETE", "/api/reports/"+reportID, "").status, 204)
	testenv.Exec(t, d.control, "update spillway.deliveries set created_at = now() - interval '25 hours' where webhook_id = $1", broken.id)
	second, event := flaky.next()
	equal(t, "the retry", second+event.Data.ID, first+reportID)
	for r, want := range map[*receiver]string{flaky: "delivered 200", broken: "failed 503", gone: "failed 410"} {
		d.eventually("the delivery is "+want, func() bool {
			delivery := acme.deliveries(r.id)[0]
			return fmt.Sprint(delivery.Status, " ", delivery.ResponseStatus) == want
		})
	}
	equal(t, "endpoints that a quick failure has put among the slow", testenv.Value[int](t, d.control, "select count(*) from spillway.webhooks where lane <> 1"), 0)
	d.eventually("the endpoint is disabled", func() bool {
		return decode[wire.Webhook](acme.call("GET", "/api/webhooks/"+gone.id, ""), 200).DisabledAt != nil
	})
	acme.wait(acme.submit(firstHours))
	equal(t, "events for the live and the disabled", fmt.Sprint(len(acme.deliveries(flaky.id)), len(acme.deliveries(gone.id)), len(gone.calls)), "2 1 1")
}

func TestADeliveryOutlivesTheWorkerThatWasMakingIt(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI(toLoopback)
	worker, acme := d.startWorker(toLoopback), d.tenant("acme")
	hanging, prompt := acme.listen(newReceiver(t, noAnswer)), acme.listen(newReceiver(t, 200))
	acme.submit(firstHours)
	first, _ := hanging.next()
	prompt.next()
	acme.submit(firstHours)
	prompt.next()
	equal(t, "calls at once to the hanging endpoint", len(hanging.calls), 0)

	worker.Kill()
	hanging.status.Store(200)
	d.startWorker(toLoopback)
	unsent, _ := hanging.next()
	again, _ := hanging.next()
	equal(t, "both arrive", unsent != again && (again == first || unsent == first), true)
}

func TestWithNoRangeAllowedLoopbackIsNeverCalled(t *testing.T) {
	t.Parallel()
	d := deploy(t, setup{})
	d.startAPI(toLoopback)
	d.startWorker()
	acme := d.tenant("acme")
	r := acme.listen(newReceiver(t, 200))
	acme.wait(acme.submit(firstHours))
	d.eventually("the worker has refused", func() bool { return acme.deliveries(r.id)[0].Error == "The host has no public address." })
	equal(t, "calls", len(r.calls), 0)
	d.startAPI()
	equal(t, "the fault", acme.call("POST", "/api/webhooks", `{"url":"`+r.URL+`"}`).problem(422, wire.CodeInvalidRequest).Errors[0].Location, "body.url")
}
