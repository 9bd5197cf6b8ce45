package holdback_test

import (
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	tracenoop "go.opentelemetry.io/otel/trace/noop"

	"holdback.invalid/holdback.git/sdk/go/holdback"
)

// Not parallel: the providers are global.
func TestTelemetry(t *testing.T) {
	ctx := limited(t)
	spans, reader := tracetest.NewSpanRecorder(), metric.NewManualReader()
	otel.SetTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(spans)))
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))
	defer otel.SetTracerProvider(tracenoop.NewTracerProvider())
	defer otel.SetMeterProvider(metricnoop.NewMeterProvider())
	figure := func(name string) float64 {
		var collected metricdata.ResourceMetrics
		ok(t, reader.Collect(ctx, &collected))
		for _, scope := range collected.ScopeMetrics {
			for _, each := range scope.Metrics {
				if scope.Scope.Name != "holdback" || each.Name != name {
					continue
				}
				switch data := each.Data.(type) {
				case metricdata.Gauge[int64]:
					return float64(data.DataPoints[0].Value)
				case metricdata.Gauge[float64]:
					return data.DataPoints[0].Value
				case metricdata.Sum[int64]:
					return float64(data.DataPoints[0].Value)
				}
			}
		}
		return 0
	}

	// The order outlives its lease, and lands after the receipt.
	calendar := new(clock)
	beforeApply, inFlight, letGo := held()
	defer letGo()
	shop := (&shop{beforeApply: beforeApply, config: holdback.LedgerConfig{Clock: calendar.now, AnswerWithin: time.Millisecond}}).open(t)
	gate := newGate(t, sqliteFile(t), holdback.GateConfig{Clock: calendar.now})
	running(t, gate.Run)
	supplier := connect(ctx, gate, shop)
	late := order(ctx, supplier, "chairs")
	<-inFlight
	until(t, "the hold is measured", func() bool { return figure("holdback.held") == 125000 })
	ok(t, late.Revoke(ctx, ""))
	must(late.Result(ctx))
	calendar.skip(11 * time.Minute)
	settled(t, late, "compensated")
	letGo()
	until(t, "the late order is counted", func() bool { return figure("holdback.late_effects") == 1 })
	until(t, "it is undone again", func() bool { return shop.erp.tally() == tally{placed: 1} })

	order(ctx, supplier, "ask")
	calendar.skip(time.Hour)
	must(gate.RevokeIdentity(ctx, supplier.Name(), ""))
	equal(t, figure("holdback.escalations"), 1)
	if age := figure("holdback.unconfirmed.oldest_age"); age < 3600 || age > 3600+patience.Seconds() {
		t.Errorf("the oldest hold is %f seconds old", age)
	}
	for _, name := range []string{"holdback.delegate", "holdback.action", "holdback.effect"} {
		if !slices.ContainsFunc(spans.Ended(), func(span trace.ReadOnlySpan) bool { return span.Name() == name }) {
			t.Errorf("no span %s", name)
		}
	}
}
