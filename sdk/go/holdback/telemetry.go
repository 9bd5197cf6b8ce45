package holdback

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"holdback.invalid/holdback.git/sdk/go/internal/host"
)

// observeExposure reports the gate's gauges until the registration is withdrawn.
func (g *Gate) observeExposure() (metric.Registration, error) {
	meter := otel.Meter(host.TelemetryScope)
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
		var exposure struct {
			Held      map[string]int64
			OldestAge float64 `json:"oldest_unconfirmed_age"`
		}
		if err := g.run(ctx, "exposure", object{}, &exposure); err != nil {
			return err
		}
		for currency := range exposure.Held {
			currencies.Store(currency, nil)
		}
		for key := range currencies.Range {
			currency := key.(string)
			observer.ObserveInt64(held, exposure.Held[currency], metric.WithAttributes(whose, attribute.String("currency", currency)))
		}
		observer.ObserveFloat64(oldestAge, exposure.OldestAge/1000, metric.WithAttributes(whose))
		return nil
	}, held, oldestAge)
}
