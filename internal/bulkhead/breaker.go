package bulkhead

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/sony/gobreaker/v2"
	"golang.org/x/sync/singleflight"
)

const (
	failuresToOpen = 3
	// CoolDown is how long a breaker stays open before it lets one call through.
	CoolDown = 3 * time.Second
)

var breakerOpen = promauto.NewGaugeVec(prometheus.GaugeOpts{
	Name: "spillway_breaker_open", Help: "1 while calls to the dependency are held back.",
}, []string{"dependency"})

// Breaker stops calling a dependency that keeps failing.
type Breaker struct {
	circuit *gobreaker.CircuitBreaker[struct{}]
}

// NewBreaker starts closed. The dependency's name goes into the log and the metric.
func NewBreaker(dependency string) *Breaker {
	gauge := breakerOpen.WithLabelValues(dependency)
	return &Breaker{gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
		Name:        dependency,
		Timeout:     CoolDown,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= failuresToOpen },
		IsExcluded:  func(err error) bool { return errors.Is(err, context.Canceled) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if from == gobreaker.StateClosed {
				gauge.Set(1)
				slog.Warn("breaker opened", "dependency", dependency)
			} else if to == gobreaker.StateClosed {
				gauge.Set(0)
				slog.Info("breaker closed", "dependency", dependency)
			}
		},
	})}
}

// Do fails at once, without the call, while the breaker is open.
func (b *Breaker) Do(call func() error) error {
	_, err := b.circuit.Execute(func() (struct{}, error) { return struct{}{}, call() })
	if err != nil {
		return fmt.Errorf("%s: %w", b.circuit.Name(), err)
	}
	return nil
}

// Gate is a breaker for a dependency that tenants' work can make look broken. A failed report only
// raises a doubt. What opens the breaker is the probe, in which no tenant has a part.
type Gate struct {
	breaker *Breaker
	probe   func(context.Context) error
	trusted atomic.Bool
	probing singleflight.Group
}

// NewGate starts in doubt.
func NewGate(dependency string, probe func(context.Context) error) *Gate {
	return &Gate{breaker: NewBreaker(dependency), probe: probe}
}

// Doubt makes Check probe until the dependency answers.
func (g *Gate) Doubt() { g.trusted.Store(false) }

// Check fails if the dependency is down. It makes no call unless there is doubt, and concurrent checks share one.
func (g *Gate) Check(ctx context.Context) error {
	if g.trusted.Load() {
		return nil
	}
	_, err, _ := g.probing.Do("", func() (any, error) {
		err := g.breaker.Do(func() error { return g.logged(ctx, g.probe(ctx)) })
		g.trusted.Store(err == nil)
		return nil, err
	})
	return err
}

func (g *Gate) logged(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		slog.Warn("probe failed", "dependency", g.breaker.circuit.Name(), "error", err)
	}
	return err
}
