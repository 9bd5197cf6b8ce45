package holdback

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"holdback.invalid/holdback.git/sdk/go/core"
)

const telemetryScope = "holdback"

var countedEvents = map[string]string{
	"escalated":   "holdback.escalations",
	"late_commit": "holdback.late_effects",
}

func count(ctx context.Context, record AuditRecord) {
	if name, counted := countedEvents[record.Event]; counted {
		if counter, err := otel.Meter(telemetryScope).Int64Counter(name); err == nil {
			counter.Add(ctx, 1)
		}
	}
}

func startSpan(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	return otel.Tracer(telemetryScope).Start(ctx, name, trace.WithAttributes(attributes...))
}

func actionSpan(ctx context.Context, id, supplier string, action core.Action) (context.Context, trace.Span) {
	return startSpan(ctx, "holdback.action", attribute.String("holdback.id", id),
		attribute.String("holdback.supplier", supplier), attribute.String("holdback.action", action.Kind))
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
	whose := attribute.String("holdback.delegator", g.delegator)
	// A currency that is no longer held must read 0, not its last value.
	var currencies sync.Map
	return meter.RegisterCallback(func(ctx context.Context, observer metric.Observer) error {
		rows, err := g.book.Exposure(ctx, g.delegator)
		if err != nil {
			return err
		}
		totals, oldest := map[string]int64{}, time.Duration(0)
		for _, row := range rows {
			totals[row.Currency] += row.Held
			currencies.Store(row.Currency, nil)
			if row.Obligation == core.ObligationCompensationUnconfirmed || row.Obligation == core.ObligationEscalated {
				oldest = max(oldest, g.now().Sub(row.OldestOpenedAt))
			}
		}
		for key := range currencies.Range {
			currency := key.(string)
			observer.ObserveInt64(held, totals[currency], metric.WithAttributes(whose, attribute.String("currency", currency)))
		}
		observer.ObserveFloat64(oldestAge, oldest.Seconds(), metric.WithAttributes(whose))
		return nil
	}, held, oldestAge)
}
