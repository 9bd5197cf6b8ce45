import json
import sys

from bench.measure import timed
from holdback.core import gate

job = json.loads(input())
state: str = job["state"]
now: int = job["now"]


def step() -> bool:
    global state, now
    now += 10_000
    taken = gate.advance(state, now)
    state = taken.state
    return taken.actions[0].kind == "poll"


print("ready", flush=True)
for line in sys.stdin:
    print(timed(step)(int(line.split()[1])), flush=True)
