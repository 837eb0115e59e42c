package client_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spillway-reports/spillway/client"
	"github.com/spillway-reports/spillway/wire"
)

// script is a server that gives one answer to each call in turn, and the last from then on.
type script struct {
	*httptest.Server
	mu    sync.Mutex
	calls []*http.Request
	times []time.Time
}

func serve(t *testing.T, answers ...http.HandlerFunc) *script {
	s := &script{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		answer := answers[min(len(s.calls), len(answers)-1)]
		s.calls, s.times = append(s.calls, r), append(s.times, time.Now())
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *script) headers(name string) (values []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, call := range s.calls {
		values = append(values, call.Header.Get(name))
	}
	return values
}

func answer(status int, body any, retryAfter ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Retry-After"] = retryAfter
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

var queued = wire.Report{ID: "rep_1", Status: wire.StatusQueued}

func TestASubmissionIsRetriedUnderOneKeyAndNeverSoonerThanItIsTold(t *testing.T) {
	t.Parallel()
	api := serve(t, answer(429, wire.Problem{Code: wire.CodeRateLimited}, "1"), hangUp, answer(502, "Bad Gateway"), answer(202, queued))
	c := client.New(api.URL, "key")
	for range 2 {
		if _, err := c.Submit(t.Context(), wire.Request{}); err != nil {
			t.Fatal(err)
		}
	}
	if keys := api.headers("Idempotency-Key"); len(keys) != 5 || len(slices.Compact(keys)) != 2 || api.times[1].Sub(api.times[0]) < time.Second {
		t.Errorf("the keys are %q, at %v", api.headers("Idempotency-Key"), api.times)
	}
}

func TestRetriesAreBoundedAndErrorsMatchTheirCodes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		answer http.HandlerFunc
		want   error
		calls  int
	}{
		{answer(503, wire.Problem{Code: wire.CodeOverloaded}), wire.CodeOverloaded, 3},
		{hangUp, client.ErrUnreachable, 3},
		{answer(429, wire.Problem{Code: wire.CodeQuotaExceeded}, "3600"), wire.CodeQuotaExceeded, 1},
		{answer(429, "slow down", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)), wire.CodeRateLimited, 1},
		{answer(404, wire.Problem{Code: wire.CodeNotFound}), wire.CodeNotFound, 1},
		{answer(200, wire.Report{Status: wire.StatusFailed, Error: &wire.Failure{Code: wire.CodeTimeout}}), wire.CodeTimeout, 1},
		{answer(200, wire.Report{Status: wire.StatusCanceled}), client.ErrCanceled, 1},
	} {
		api := serve(t, c.answer)
		polite := client.New(api.URL, "key")
		polite.MaxRetries = 2
		if _, err := polite.Wait(t.Context(), "rep_1"); !errors.Is(err, c.want) || len(api.headers("Prefer")) != c.calls {
			t.Errorf("got %v after %d calls, want %v after %d", err, len(api.headers("Prefer")), c.want, c.calls)
		}
	}
}

func TestAReportThatIsAcceptedAsItsContextEndsIsCancelled(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	api := serve(t, func(w http.ResponseWriter, r *http.Request) {
		interrupt()
		answer(202, queued)(w, r)
	}, answer(200, wire.Report{ID: "rep_1", Status: wire.StatusCanceled}))
	report, err := client.New(api.URL, "key").Run(ctx, wire.Request{}, nil)
	if !errors.Is(err, context.Canceled) || report.Status != wire.StatusCanceled || len(api.calls) != 2 || api.calls[1].URL.Path != "/api/reports/rep_1/cancel" {
		t.Errorf("got %+v and %v after %d calls", report, err, len(api.calls))
	}
}

func TestAListFollowsItsCursors(t *testing.T) {
	t.Parallel()
	api := serve(t, answer(200, wire.ReportList{Reports: []wire.Report{queued, queued}, NextCursor: new("7")}), answer(200, wire.ReportList{Reports: []wire.Report{queued}}))
	count := 0
	for _, err := range client.New(api.URL, "key").List(t.Context(), client.ListOptions{Status: wire.StatusQueued, PageSize: 2}) {
		if count++; err != nil {
			t.Fatal(err)
		}
	}
	if query := api.calls[1].URL.RawQuery; count != 3 || query != "cursor=7&limit=2&status=queued" {
		t.Errorf("got %d reports, the last by %s", count, query)
	}
}

var file = []byte(strings.Repeat("0123456789", 1000))

func linkedTo(url string) *wire.Report {
	return &wire.Report{ID: "rep_1", Status: wire.StatusSucceeded, Result: &wire.Result{
		URL: url, URLExpiresAt: time.Now().Add(time.Hour), Bytes: int64(len(file)), SHA256: fmt.Sprintf("%x", sha256.Sum256(file)),
	}}
}

func whole(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(file))
}

// breaksAt ignores any range.
func breaksAt(n int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(file[:n])
		w.(http.Flusher).Flush()
		hangUp(w, r)
	}
}

func TestABrokenDownloadGoesOnWithAFreshLinkAndWithoutTheKey(t *testing.T) {
	t.Parallel()
	store := serve(t, answer(403, "expired"), breaksAt(1000), breaksAt(2500), breaksAt(4000), whole)
	c := client.New(serve(t, answer(200, linkedTo(store.URL+"/fresh"))).URL, "key")
	c.MaxRetries = 1
	var got bytes.Buffer
	if err := c.Download(t.Context(), linkedTo(store.URL+"/stale"), &got); err != nil || !bytes.Equal(got.Bytes(), file) {
		t.Fatalf("got %d bytes and %v", got.Len(), err)
	}
	if seen := fmt.Sprintf("%q %q %s", store.headers("Range"), slices.Compact(store.headers("Authorization")), store.calls[1].URL); seen != `["" "" "bytes=1000-" "bytes=2500-" "bytes=4000-"] [""] /fresh` {
		t.Errorf("the store saw %s", seen)
	}
}

func TestADownloadThatCannotSucceedEndsWithoutShowingItsLink(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string]http.HandlerFunc{
		"SHA-256": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(bytes.Repeat([]byte("x"), len(file))) },
		"403":     answer(403, "denied"), "connection failed": hangUp,
	} {
		report := linkedTo(serve(t, answer).URL + "/?signature=secret")
		c := client.New(serve(t, func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(report) }).URL, "key")
		c.MaxRetries = 2
		if err := fmt.Sprint(c.Download(t.Context(), report, io.Discard)); !strings.Contains(err, want) || strings.Contains(err, "secret") {
			t.Errorf("got %s, want %s", err, want)
		}
	}
}
