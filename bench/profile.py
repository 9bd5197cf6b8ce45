"""Where a process spends its CPU time, by Linux's `perf`."""

import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from bench.measure import Figure, Figures

# A sample belongs to the first part whose mark it has, in its thread's name or its stack.
GATEWAY = {
    "sqlite_writer": "sqlite::write_all",
    "engine_and_its_reads": "Running::call_engine",
    "kernel": "[kernel.kallsyms]",
    "fronts_and_http": "",
}
# These are of the innermost frame alone. perf names compiled code, the component's, after a map.
PYTHON = {
    "kernel": "[kernel.kallsyms]",
    "sqlite": "sqlite3",
    "wasmtime": "wasmtime/linux",
    "component": ".map)",
    "python_and_libc": "",
}


def shares(
    name: str, pid: int, parts: Mapping[str, str], work: Callable[[], object], directory: Path
) -> Figures:
    """The percentage of each part, while `work` runs."""
    data = directory / f"{name}.data"
    stacks = ["--call-graph", "dwarf,65528", "--mmap-pages", "1024"] if parts is GATEWAY else []
    record = ["perf", "record", "--quiet", "-F", "499", *stacks, "-o", str(data), "-p", str(pid)]
    with subprocess.Popen(record) as recording:
        time.sleep(1)
        try:
            work()
        finally:
            recording.send_signal(signal.SIGINT)
    script = ["perf", "script", "--no-inline", "-F", "comm,ip,sym,dso", "-i", str(data)]
    text = subprocess.check_output(script, text=True, stderr=subprocess.DEVNULL).strip()
    samples = text.split("\n\n" if stacks else "\n")
    counts = Counter(next(part for part, mark in parts.items() if mark in it) for it in samples)
    return {f"{name}_{it}_percent": Figure([100 * counts[it] / len(samples)]) for it in parts}
