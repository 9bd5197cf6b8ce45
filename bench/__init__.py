"""Measures Holdback beside its peers. docs/performance.md has the method and the figures."""

import os

# a2a-sdk traces itself if OpenTelemetry is installed, which would slow the plain send.
os.environ["OTEL_INSTRUMENTATION_A2A_SDK_ENABLED"] = "false"
