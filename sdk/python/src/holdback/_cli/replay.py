"""`holdback replay`: a scenario's steps, and whether each went as expected."""

from argparse import Namespace
from typing import Any

from holdback._cli import scenario
from holdback._cli.inputs import read_text
from holdback._cli.output import FINDING, FINE, Line, decimal, print_json, say, table, warn
from holdback._files import MIB

_MONEY = ("held", "spent", "written_off", "released")


def replay(args: Namespace) -> int:
    script = scenario.read(read_text(args.file, "the scenario", 32 * MIB))
    playing = scenario.play(script)
    next(playing)
    lines, failures = [], 0
    for number, (step, played) in enumerate(zip(script["steps"], playing, strict=True), 1):
        for name in scenario.unread_fields(step):
            warn(f"step {number}: {step['do']} has no field {name!r}, so it was passed over")
        faults = list(scenario.faults(step.get("expect") or {}, played))
        failures += bool(faults)
        if args.json:
            print_json(_as_json(played))
            for fault in faults:
                warn(f"step {number}: {fault}")
        else:
            lines.append(_as_line(number, step, played, faults))
    if not args.json:
        numbers = ("STEP", "AT", "HELD", "SPENT", "WRITTEN OFF", "RELEASED")
        heads = (*numbers[:2], "DO", "TASK", "OBLIGATION", *numbers[2:], "ACTIONS")
        table(heads, lines, right=numbers)
        say()
        say(f"{failures} of {len(lines)} steps failed." if failures else "No expectation failed.")
    return FINDING if failures else FINE


def _as_json(played: scenario.Played) -> dict[str, Any]:
    if played.error:
        return {"error": played.error.code, "message": str(played.error)}
    names = ("task", "obligation", "reason", *_MONEY)
    return {name: getattr(played.view, name) for name in names} | {"actions": played.actions}


def _as_line(number: int, step: dict[str, Any], played: scenario.Played, faults: list[str]) -> Line:
    view = played.view
    cells = [
        number,
        step["at"],
        f"reply to {step['to']}" if step["do"] == "reply" else step["do"],
        view.task,
        f"closed: {view.reason}" if view.reason else view.obligation,
        *(decimal(getattr(view, name), view.currency) for name in _MONEY),
        f"error: {played.error.code}" if played.error else " ".join(played.actions) or None,
    ]
    return Line(cells, [f"FAILED: {fault}" for fault in faults])
