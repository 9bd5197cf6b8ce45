"""Makes targets side by side, each with a log of its own, and ends with one summary.

The Makefile says what each target needs. `make --jobs` follows it too, but comes back to a target
that had to wait only after it has started every other, so the longest chain ends last. Here the
next to start is always the first in the list whose needs are met.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

LOGS = Path("out/logs")
LINES_OF_A_FAILURE = 100


@dataclass(frozen=True)
class Rule:
    prerequisites: list[str]
    has_recipe: bool
    is_phony: bool


@dataclass
class Step:
    name: str
    is_phony: bool
    needs: list["Step"]
    result: str | None = None
    process: subprocess.Popen[bytes] | None = None
    started: float = 0
    seconds: float = 0

    @property
    def log(self) -> Path:
        return LOGS / f"{self.name.lstrip('.').replace('/', '-')}.log"

    def start(self) -> None:
        # Make would run a phony prerequisite again for each target that needs it.
        made = [f"--old-file={need.name}" for need in self.needs if need.is_phony]
        self.started = time.monotonic()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["make", "--jobs=1", "--no-print-directory", *made, self.name],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def end(self, result: str) -> None:
        self.result = result
        if self.process:
            self.seconds = time.monotonic() - self.started


def read_rules() -> dict[str, Rule]:
    # No target is named ":", so make prints its rules and makes nothing.
    database = subprocess.run(
        ["make", "--print-data-base", "--question", "--no-builtin-rules", ":"],
        env=os.environ | {"LC_ALL": "C"},
        text=True,
        capture_output=True,
    ).stdout
    rules = {}
    for entry in database.partition("\n# Files\n")[2].split("\n\n"):
        # A line with "=" in it sets a variable for the target.
        if found := re.search(r"^([^#\s:]+):([^=\n]*)$", entry, re.M):
            rule = Rule(
                found[2].replace("|", " ").split(), "\n\t" in entry, "Phony target" in entry
            )
            if rule.has_recipe or rule.is_phony:
                rules[found[1]] = rule
    return rules


def plan(targets: list[str], rules: dict[str, Rule]) -> list[Step]:
    """Every step, each after those that it needs, and otherwise in the order of the targets."""
    steps: dict[str, Step] = {}

    def steps_of(name: str) -> list[Step]:
        rule = rules[name]
        needs = [step for it in rule.prerequisites if it in rules for step in steps_of(it)]
        if not rule.has_recipe:  # It is a name for several, as `lint` is.
            return needs
        return [steps.setdefault(name, Step(name, rule.is_phony, needs))]

    for target in targets:
        steps_of(target)
    return list(steps.values())


def run(steps: list[Step], jobs: int) -> None:
    began = time.monotonic()

    def say(what: str, step: Step) -> None:
        print(f"{clock(time.monotonic() - began)}  {what:7}  {step.name}", flush=True)

    while unfinished := [step for step in steps if not step.result]:
        for step in unfinished:
            if step.process and (status := step.process.poll()) is not None:
                step.end(result := "FAILED" if status else "passed")
                say(result, step)
        free = jobs - sum(1 for step in steps if step.process and not step.result)
        for step in (step for step in unfinished if not step.process):
            if broken := [it.name for it in step.needs if it.result not in (None, "passed")]:
                step.end(f"not run: it needs {broken[0]}")
            elif free and all(need.result for need in step.needs):
                step.start()
                say("started", step)
                free -= 1
        time.sleep(0.05)


def stop(steps: list[Step]) -> None:
    for step in steps:
        if not step.result and step.process:
            step.process.terminate()
            step.end("STOPPED")
        elif not step.result:
            step.end("not run")


def summarise(steps: list[Step], seconds: float) -> bool:
    failures = [step for step in steps if step.result != "passed"]
    for step in failures:
        if step.process:
            lines = step.log.read_text(errors="replace").splitlines()
            print(f"\n=== The end of {step.log}", *lines[-LINES_OF_A_FAILURE:], sep="\n")
    print()
    width = max(len(step.name) for step in steps)
    for step in sorted(steps, key=lambda step: step.result != "passed"):
        ran = f"{clock(step.seconds)}  {step.result:7}  {step.log}"
        print(f"{step.name:{width}}  {ran if step.process else ' ' * 8 + str(step.result)}")
    print(f"{'in all':{width}}  {clock(seconds)}")
    print(f"\nsteps: {len(steps) - len(failures)} passed, {len(failures)} failed")
    return not failures


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes:3}:{rest:02}"


def cores() -> int:
    if sys.platform == "linux":  # A container may be given fewer than the machine has.
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    # Many tests wait for a server or a timer, so one job more than there are cores keeps all busy.
    parser.add_argument("--jobs", type=int, default=cores() + 1)
    parser.add_argument("targets", nargs="+")
    arguments = parser.parse_args()
    rules = read_rules()
    if unknown := [target for target in arguments.targets if target not in rules]:
        parser.error(f"the Makefile has no target {', '.join(unknown)}")
    if arguments.jobs < 1:
        parser.error("--jobs must be 1 or more")

    steps, began = plan(arguments.targets, rules), time.monotonic()
    LOGS.mkdir(parents=True, exist_ok=True)
    # A run that is cut off at a time limit still says which suite was hanging.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(steps, arguments.jobs)
    except KeyboardInterrupt:
        stop(steps)
    return 0 if summarise(steps, time.monotonic() - began) else 1


if __name__ == "__main__":
    sys.exit(main())
