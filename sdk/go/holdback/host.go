package holdback

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"holdback.invalid/holdback.git/sdk/go/core"
)

const (
	telemetryScope = "holdback"
	// How long an outcome is kept while the store is down. Losing it costs only a repeat.
	outagePatience = time.Minute
	// An effect's report is worth more: a commit that outlived its lease is known by nothing else.
	reportPatience = time.Hour
)

var countedEvents = map[string]string{
	"escalated":   "holdback.escalations",
	"late_commit": "holdback.late_effects",
}

// host is what a gate and a ledger have in common.
type host struct {
	now      func() time.Time
	log      *slog.Logger
	onRecord func(core.Record)
	worker   *worker
	changes  changes
}

func newHost(clock func() time.Time, log *slog.Logger, onRecord func(core.Record)) *host {
	if clock == nil {
		clock = time.Now
	}
	log = cmp.Or(log, slog.Default())
	return &host{now: clock, log: log, onRecord: onRecord, worker: newWorker(clock, log)}
}

// saved tells everyone in this process who cares that a step is in the store.
func (h *host) saved(ctx context.Context, subject any, records []core.Record, wakeAt core.Time) {
	if !wakeAt.IsZero() && wakeAt.Sub(h.now()) < longestSleep {
		h.worker.nudge()
	}
	for _, record := range records {
		if name, counted := countedEvents[record.Event]; counted {
			if counter, err := otel.Meter(telemetryScope).Int64Counter(name); err == nil {
				counter.Add(ctx, 1)
			}
		}
		if h.onRecord == nil {
			continue
		}
		if err := recovering(func() error { h.onRecord(record); return nil }); err != nil {
			h.log.ErrorContext(ctx, "holdback: OnRecord failed", "event", record.Event, "error", err)
		}
	}
	h.changes.announce(subject)
}

// persist repeats a save through an outage of the store.
func persist(ctx context.Context, patience time.Duration, save func() error) error {
	giveUpAt := time.Now().Add(patience)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := save()
		if err == nil || isRefusal(err) || time.Now().After(giveUpAt) || !sleep(ctx, pause, nil) {
			return err
		}
	}
}

// report logs a failure of background work, unless it is only a shutdown.
func (h *host) report(ctx context.Context, what, id string, err error) {
	if err != nil && ctx.Err() == nil {
		h.log.ErrorContext(ctx, "holdback: could not "+what, "id", id, "error", err)
	}
}

// recovering runs the user's code, and turns its panic into an error.
func recovering(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return run()
}

// sleep waits for the time to pass or for wake. It returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}

func startSpan(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	return otel.Tracer(telemetryScope).Start(ctx, name, trace.WithAttributes(attributes...))
}

// observeExposure reports the gate's gauges until the registration is withdrawn.
func (g *Gate) observeExposure() (metric.Registration, error) {
	meter := otel.Meter(telemetryScope)
	held, err := meter.Int64ObservableGauge("holdback.held")
	if err != nil {
		return nil, err
	}
	oldestAge, err := meter.Float64ObservableGauge("holdback.unconfirmed.oldest_age", metric.WithUnit("s"))
	if err != nil {
		return nil, err
	}
	return meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		rows, err := g.store.Exposure(ctx, g.delegator)
		if err != nil {
			return err
		}
		totals, oldest := map[string]int64{}, time.Duration(0)
		for _, row := range rows {
			totals[row.Currency] += row.Held
			if row.Obligation == core.ObligationCompensationUnconfirmed || row.Obligation == core.ObligationEscalated {
				oldest = max(oldest, g.now().Sub(row.OldestOpenedAt))
			}
		}
		for currency, total := range totals {
			observer.ObserveInt64(held, total, metric.WithAttributes(attribute.String("currency", currency)))
		}
		observer.ObserveFloat64(oldestAge, oldest.Seconds())
		return nil
	}, held, oldestAge)
}

// changes wakes whoever waits on a delegation or a ledger when this process saves it.
type changes struct {
	mutex   sync.Mutex
	waiters map[any]map[chan struct{}]bool
}

func (c *changes) announce(subject any) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for waiter := range c.waiters[subject] {
		signal(waiter)
	}
}

// await calls check after each local change, and at intervals since other processes write too,
// until it returns true or ctx ends.
func (c *changes) await(ctx context.Context, subject any, interval time.Duration, check func() bool) {
	changed := make(chan struct{}, 1)
	c.mutex.Lock()
	if c.waiters == nil {
		c.waiters = map[any]map[chan struct{}]bool{}
	}
	if c.waiters[subject] == nil {
		c.waiters[subject] = map[chan struct{}]bool{}
	}
	c.waiters[subject][changed] = true
	c.mutex.Unlock()
	defer func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		if delete(c.waiters[subject], changed); len(c.waiters[subject]) == 0 {
			delete(c.waiters, subject)
		}
	}()
	for !check() && sleep(ctx, interval, changed) {
	}
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
