"""In a process of its own, because OpenTelemetry's providers can be set only once."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import holdback
from holdback.testing import FakeClock


def test_effects_are_traced_and_a_late_one_is_counted(tmp_path):
    command = [sys.executable, Path(__file__), tmp_path / "effects.db"]
    seen = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert seen["metrics"] == {"holdback.late_effects": 1}
    spans = [(name, a.get("holdback.action") or a["holdback.kind"]) for name, a in seen["spans"]]
    assert spans[:2] == [("holdback.action", "undo"), ("holdback.effect", "purchase_order")]


async def commit_late(store):
    clock, undone = FakeClock(), asyncio.Event()
    ledger = holdback.Ledger(
        store,
        issuer="https://supplier.example",
        signer=holdback.SigningKey.generate(),
        clock=clock,
        on_record=lambda record: record.event == "compensation_succeeded" and undone.set(),
    )

    @ledger.effect("purchase_order", lease=30)
    async def place(order, *, key):
        clock.advance(31)
        await undone.wait()

    place.undo(lambda order, *, key: None)
    async with ledger.running(), (await ledger.admit(None, delegator="b", task_id="t")).scope():
        try:
            await place("chairs")
        except holdback.NotAllowed:
            return
    raise AssertionError("the caller was led to believe that the order stands")


if __name__ == "__main__":
    exporter, reader, tracing = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracing.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(tracing)
    metrics.set_meter_provider(MeterProvider([reader]))
    asyncio.run(commit_late(sys.argv[1]))
    (scope,) = reader.get_metrics_data().resource_metrics[0].scope_metrics
    counts = {metric.name: metric.data.data_points[0].value for metric in scope.metrics}
    spans = [(span.name, dict(span.attributes)) for span in exporter.get_finished_spans()]
    print(json.dumps({"metrics": counts, "spans": spans}))
