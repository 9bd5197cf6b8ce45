package holdback

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"holdback.invalid/holdback.git/sdk/go/core"
)

const (
	// How long an outcome is kept while the store is down. Losing it costs only a repeat.
	outagePatience = time.Minute
	// An effect's report is worth more: a commit that outlived its lease is known by nothing else.
	reportPatience = time.Hour
)

// AuditRecord is one link of the audit trail.
type AuditRecord = core.AuditRecord

// host is what a gate and a ledger have in common.
type host struct {
	now      func() time.Time
	log      *slog.Logger
	onRecord func(AuditRecord)
	worker   *worker
	changes  changes
}

func newHost(clock func() time.Time, log *slog.Logger, onRecord func(AuditRecord)) *host {
	if clock == nil {
		clock = time.Now
	}
	log = cmp.Or(log, slog.Default())
	return &host{now: clock, log: log, onRecord: onRecord, worker: newWorker(clock, log)}
}

// saved tells everyone in this process who cares that a step is in the store.
func (h *host) saved(ctx context.Context, subject any, records []AuditRecord, wakeAt core.Time) {
	if !wakeAt.IsZero() && wakeAt.Sub(h.now()) < longestSleep {
		h.worker.nudge()
	}
	for _, record := range records {
		count(ctx, record)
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

// sleep waits for the time to pass or for wake. It returns false if ctx ends first.
func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
