"""OpenTelemetry's providers are global, so these run in a process of their own."""

import asyncio
import json
import subprocess
import sys

BUYER = """
import asyncio, json, sys
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
import holdback
from holdback.testing import FakeClock

reader, exporter, tracers = InMemoryMetricReader(), InMemorySpanExporter(), TracerProvider()
tracers.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(tracers)
metrics.set_meter_provider(MeterProvider([reader]))

def collect():
    data = reader.get_metrics_data()
    scopes = data.resource_metrics[0].scope_metrics if data else []
    return {m.name: m.data.data_points[0].value for scope in scopes for m in scope.metrics}

async def main(store, url):
    clock = FakeClock()
    gate = holdback.Gate(store, delegator="https://buyer.example", clock=clock)
    supplier = await gate.connect(url, token="s3cr3t")
    async with gate.running():
        order = await supplier.delegate("slow", hold="12.50 USD", id="d-1")
        await gate.revoke_identity(supplier)
        await order.result()
        while not collect().get("holdback.unconfirmed.oldest_age"):
            clock.advance(5)
            await asyncio.sleep(0.02)
        figures = collect() | {"elapsed": (clock.now() - order.view.opened_at) / 1000}
    spans = exporter.get_finished_spans()
    ours = [(s.name, dict(s.attributes)) for s in spans if s.name.startswith("holdback")]
    print(json.dumps([figures, ours, "".join(span.to_json() for span in spans)]))

asyncio.run(main(*sys.argv[1:]))
"""


async def test_spans_and_metrics(stock_agent, tmp_path):
    agent = await stock_agent()
    command = [sys.executable, "-c", BUYER, tmp_path / "holds.db", agent.url]
    printed = await asyncio.to_thread(subprocess.check_output, command, timeout=120)
    figures, spans, everything = json.loads(printed)

    assert figures["holdback.held"] == 1250
    assert figures["holdback.escalations"] == 1
    assert figures["holdback.unconfirmed.oldest_age"] == figures["elapsed"]
    about = {"holdback.id": "d-1", "holdback.supplier": agent.url}
    assert ["holdback.delegate", about] in spans
    for kind in ("send", "cancel"):
        assert ["holdback.action", about | {"holdback.action": kind}] in spans
    assert "s3cr3t" not in everything
