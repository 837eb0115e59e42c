package webhooks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/time/rate"

	"github.com/spillway-reports/spillway/internal/bulkhead"
	"github.com/spillway-reports/spillway/internal/controldb"
	"github.com/spillway-reports/spillway/internal/controldb/sqlgen"
)

const (
	pollEvery = 250 * time.Millisecond
	// A delivery whose worker vanished is tried again after this.
	hold = postTimeout + 5*time.Second

	firstRetryDelay, longestRetryDelay = 2 * time.Second, time.Hour
	retryFor                           = 24 * time.Hour
	// An endpoint that takes longer than this, to succeed or to fail, moves to the slow lane.
	promptAnswer = 2 * time.Second
)

// Each lane has room of its own, so endpoints that hang wait only for each other. The numbers are stored.
const (
	operatorLane = iota
	promptLane
	slowLane
)

var (
	laneRoom = [...]int32{operatorLane: 16, promptLane: 96, slowLane: 32}

	attempts = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "spillway_webhook_attempts_total", Help: "Attempts to deliver an event, by whose endpoint it was for and how it ended.",
	}, []string{"endpoint", "outcome"})
)

type delivery = sqlgen.TakeDeliveriesRow

// Sender delivers events at least once. Any number may run, and each sends a tenant's endpoint one at a time.
type Sender struct {
	db       *controldb.DB
	rule     Rule
	operator Endpoint
	// announcedAt is used only by Announce.
	announcedAt time.Time
}

// NewSender takes the operator's own endpoint, which may be zero. It is not held to the rule.
func NewSender(db *controldb.DB, rule Rule, operator Endpoint) (*Sender, error) {
	if operator != (Endpoint{}) {
		if _, err := parseURL(operator.URL); err != nil {
			return nil, fmt.Errorf("the first %w", err)
		}
		if _, err := standardwebhooks.NewWebhook(operator.Secret); err != nil {
			return nil, errors.New("the second must be whsec_ and then a key in base64, such as `openssl rand -base64 32` makes")
		}
	}
	return &Sender{db: db, rule: rule, operator: operator}, nil
}

// Announce has every process record events for the operator's endpoint, which only workers know of.
// It must be called before a report is run, and then again and again, but not concurrently.
func (s *Sender) Announce(ctx context.Context) error {
	if s.operator.URL == "" || time.Since(s.announcedAt) < time.Minute {
		return nil
	}
	err := s.db.Do(ctx, func(ctx context.Context, q *sqlgen.Queries) error { return q.WantOperatorEvents(ctx, retryFor) })
	if err == nil {
		s.announcedAt = time.Now()
	}
	return err
}

// Run delivers until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	room, busy, sampled := laneRoom, []string{}, rate.Sometimes{Interval: 30 * time.Second}
	if s.operator.URL == "" {
		room[operatorLane] = 0
	}
	ended := make(chan delivery, room[operatorLane]+room[promptLane]+room[slowLane])
	free := func(d delivery) {
		room[d.Lane]++
		busy = slices.DeleteFunc(busy, func(id string) bool { return id == d.WebhookID })
	}
	for ctx.Err() == nil {
		for len(ended) > 0 {
			free(<-ended)
		}
		taken, err := controldb.Get(ctx, s.db, func(ctx context.Context, q *sqlgen.Queries) ([]delivery, error) {
			return q.TakeDeliveries(ctx, hold, busy, room[:])
		})
		if err != nil && ctx.Err() == nil {
			sampled.Do(func() { slog.Warn("cannot read the deliveries that are due", "error", err) })
		}
		for _, d := range taken {
			if room[d.Lane]--; d.Lane != operatorLane {
				busy = append(busy, d.WebhookID)
			}
			sending.Go(func() {
				s.attempt(ctx, d)
				ended <- d
			})
		}
		if len(taken) == 0 {
			select {
			case d := <-ended:
				free(d)
			case <-time.After(pollEvery):
			case <-ctx.Done():
			}
		}
	}
}

func (s *Sender) attempt(ctx context.Context, d delivery) {
	whose, to, transport := "tenant", Endpoint{d.URL, d.Secret}, http.RoundTripper(guarded(s.rule))
	if d.Lane == operatorLane {
		whose, to, transport = "operator", s.operator, http.DefaultTransport
	}
	start := time.Now()
	status, err := post(ctx, transport, to, d.ID, d.Body)
	result := sqlgen.RecordAttemptParams{ID: d.ID, Attempts: d.Attempts, ResponseStatus: int32(status), Error: describe(status, err)}
	gone, outcome := status == http.StatusGone && d.Lane != operatorLane, "abandoned"
	switch {
	case err != nil && ctx.Err() != nil: // this worker is stopping, which is not the endpoint's fault
		outcome, result.RetryIn, result.Error = "retried", pollEvery, ""
	case result.Error == "":
		outcome, result.Delivered = "delivered", true
	case !gone && d.Age < retryFor:
		outcome, result.RetryIn = "retried", bulkhead.Jitter(bulkhead.Backoff(int(d.Attempts), firstRetryDelay, longestRetryDelay))
	}
	attempts.WithLabelValues(whose, outcome).Inc()
	log := slog.With("delivery", d.ID, "tenant", d.TenantID, "report", d.ReportID)
	if d.Lane == operatorLane && result.Error != "" {
		log.Warn("the operator's webhook failed", "outcome", outcome, "error", result.Error)
	}
	lane := int32(slowLane)
	if time.Since(start) < promptAnswer {
		lane = promptLane
	}
	if err := s.db.Do(context.WithoutCancel(ctx), func(ctx context.Context, q *sqlgen.Queries) error {
		switch err := q.RecordAttempt(ctx, result); {
		case err != nil || d.Lane == operatorLane || d.Lane == lane && !gone:
			return err
		case gone:
			return q.DisableWebhook(ctx, d.WebhookID)
		default:
			return q.MoveWebhook(ctx, d.WebhookID, lane)
		}
	}); err != nil {
		log.Warn("attempt not recorded, so it will be made again", "error", err)
	}
}
