package host

import (
	"context"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
)

// TelemetryScope names the tracer and the meter.
const TelemetryScope = "holdback"

var (
	logLevels     = map[string]slog.Level{"info": slog.LevelInfo, "warning": slog.LevelWarn, "error": slog.LevelError}
	countedEvents = map[string]string{"escalated": "holdback.escalations", "late_commit": "holdback.late_effects"}
)

// announce takes the notices that run other people's code.
func (c *command) announce(notices []notice) {
	h, ctx := c.host, context.WithoutCancel(c.ctx)
	for _, n := range notices {
		switch {
		case n.Log != nil:
			var code slog.Attr
			if n.Log.Code != "" {
				code = slog.String("code", n.Log.Code)
			}
			h.Logger.LogAttrs(ctx, logLevels[n.Log.Level], "holdback: "+n.Log.Message, code)
		case n.Sent != nil && c.OnSent != nil && !isClosed(c.left) && !isClosed(c.replied):
			c.OnSent(n.Sent.ID)
		case n.Record != nil:
			if name, counted := countedEvents[n.Record.Event]; counted {
				if counter, err := otel.Meter(TelemetryScope).Int64Counter(name); err == nil {
					counter.Add(ctx, 1)
				}
			}
			if h.OnRecord != nil {
				h.Report(ctx, "call OnRecord", recovering(func() error { h.OnRecord(*n.Record); return nil }))
			}
		}
	}
}

// takeNote makes a step's changes to memory all at once. So a worker that a job's last signal wakes
// sees that job gone, and one that waits for every job sees no gap before those that it started.
func (c *command) takeNote(taken step) {
	h := c.host
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, n := range taken.Notices {
		switch {
		case n.Signal != nil:
			h.signal(n.Signal.Topic, n.Signal.DueAt.Time)
		case n.Remember != nil && n.Remember.Value != nil:
			h.remembered[n.Remember.Key] = *n.Remember.Value
		case n.Remember != nil:
			delete(h.remembered, n.Remember.Key)
		case n.Connected != nil:
			h.connections[*n.Connected] = c.Credentials
		case n.Sent != nil:
			h.senders.add(n.Sent.ID, c.sender(n.Sent.SentToken))
		case n.Finished != nil:
			h.senders.remove(n.Finished.ID)
		}
	}
	if taken.replies() {
		h.endTurn(c.job)
	}
	for _, job := range taken.Jobs {
		if c.ctx.Err() == nil {
			h.enqueue(&job)
		}
	}
}

func (h *Host) recall(key string) []Row {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if value, found := h.remembered[key]; found {
		return []Row{{"key": key, "value": value}}
	}
	return nil
}

// signal needs the mutex.
func (h *Host) signal(topic string, dueAt time.Time) {
	for c := range h.watchers[topic] {
		if dueAt.IsZero() || c.sleepsUntil.IsZero() || dueAt.Before(c.sleepsUntil) {
			select {
			case c.signaled <- struct{}{}:
			default:
			}
		}
	}
}

func (c *command) watch(topic string) {
	h := c.host
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if topic == "" || topic == c.topic {
		return
	}
	c.unwatch()
	if h.watchers[topic] == nil {
		h.watchers[topic] = map[*command]bool{}
	}
	c.topic, h.watchers[topic][c] = topic, true
}

// unwatch needs the mutex.
func (c *command) unwatch() {
	if delete(c.host.watchers[c.topic], c); len(c.host.watchers[c.topic]) == 0 {
		delete(c.host.watchers, c.topic)
	}
}

func (c *command) sleep(until time.Time, atMost time.Duration) Object {
	setUntil := func(until time.Time) {
		c.host.mutex.Lock()
		defer c.host.mutex.Unlock()
		c.sleepsUntil = until
	}
	setUntil(until)
	defer setUntil(time.Time{})
	if !until.IsZero() {
		atMost = min(atMost, until.Sub(c.host.Clock()))
	}
	began, left := time.Now(), c.left
	if isClosed(c.replied) {
		left = nil
	}
	select {
	case <-left:
		c.cancel()
	case <-c.ctx.Done():
	case <-c.signaled:
	case <-time.After(atMost):
	}
	return Object{"woke": Object{"slept": time.Since(began).Milliseconds()}}
}
