"""Eight workers on one PostgreSQL server, the work that they are given, and what befalls them."""

import asyncio
import contextlib
import math
import random
import subprocess
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import asyncpg
from erp import Erp
from harness import ROOT, Buyer, Refused, Supplier, until

import holdback

BUYERS = ("python", "js", "js", "go", "go")
SUPPLIERS = ("python", "js", "go")
# Each process's share of the new work. Any worker may carry it on.
WEIGHTS = {"python": 1, "js": 2, "go": 5}
CALLERS = 16
LEASE_MS = 10_000
# A killed supplier forgets its tasks. The deadline is what takes such work back.
DEADLINE_MS = 15_000
LARGEST = 100_00
# Between them, the teams may ask for three times what their shared parent allows.
PARENT, PARENT_LIMIT = "company", 8 * LARGEST
TEAMS, TEAM_LIMIT = ("design", "ops", "research", "sales"), 6 * LARGEST
# A call that fails with one of these is made again, under the same business key.
PASSING = ("exited", "other", "unreachable", "budget_exceeded")


class Job(NamedTuple):
    key: str
    kind: str
    """`keep` completes; `race` is revoked while its order is in flight; `hang` never completes."""
    budget: str
    amount: int
    supplier: int

    @property
    def item(self):
        return f"{self.kind} {self.key}"

    @property
    def budgets(self):
        return (self.budget, PARENT) if self.budget in TEAMS else (self.budget,)


def plan(count, kills, seed):
    """The jobs and the budgets. The teams' parent has room for few of their jobs at a time."""
    chance = random.Random(seed)
    tight = CALLERS * (kills + 1)  # So that each round has more of them than fit.
    weights = [WEIGHTS[language] for language in SUPPLIERS]
    jobs = [
        Job(
            key=f"req-{number}",
            kind="hang" if number < tight else chance.choice(["keep", "keep", "race", "hang"]),
            budget=chance.choice(TEAMS) if number < tight else "roomy",
            amount=chance.randint(LARGEST // 2, LARGEST),
            supplier=chance.choices(range(len(SUPPLIERS)), weights)[0],
        )
        for number in range(count)
    ]
    limits = {PARENT: PARENT_LIMIT, "roomy": (count + 1) * LARGEST}
    return jobs, limits | dict.fromkeys(TEAMS, TEAM_LIMIT)


def dollars(cents):
    return f"{cents // 100}.{cents % 100:02} USD"


class Postgres(contextlib.AbstractContextManager):
    def __init__(self):
        self._directory = tempfile.TemporaryDirectory(prefix="holdback-fleet-")
        self.url = self.control("start")

    def __exit__(self, *_):
        self.control("stop")
        self._directory.cleanup()

    def control(self, command):
        script = [ROOT / "scripts/postgres", command, self._directory.name]
        return subprocess.check_output(script, text=True).strip()

    def query(self, text, *arguments):
        async def fetch():
            connection = await asyncpg.connect(self.url)
            try:
                return await connection.fetch(text, *arguments)
            finally:
                await connection.close()

        return asyncio.run(fetch())


class Fleet(contextlib.ExitStack):
    def start(self, directory, seed):
        self.chance = random.Random(seed)
        self.refusals, self.strikes = Counter(), []
        self.refused_by = defaultdict(Counter)
        """For each budget, how often it refused a buyer of each language."""
        self.log_path = directory / "workers.log"
        self._stopping = threading.Event()
        self._in_flight = defaultdict(threading.Event)

        log = self.enter_context(self.log_path.open("ab"))
        self.erp = self.enter_context(Erp())
        self.erp.in_flight = self._delay
        self.postgres = self.enter_context(Postgres())
        url, key = self.postgres.url, directory / "supplier.jwk"
        holdback.SigningKey.generate().save(key)
        # One supplier with three replicas: they share a name, a key and a ledger.
        self.suppliers = [
            self.enter_context(Supplier(language, url, key, self.erp, lease_ms=LEASE_MS, log=log))
            for language in SUPPLIERS
        ]
        self.buyers = [self.enter_context(Buyer(language, url, log=log)) for language in BUYERS]
        self.workers = self.suppliers + self.buyers
        tight, roomy = (self.enter_context(ThreadPoolExecutor(CALLERS)) for _ in range(2))
        self._callers = dict.fromkeys(TEAMS, tight) | {"roomy": roomy}
        self.callback(self._stopping.set)
        self.all_ready()

    def all_ready(self):
        for worker in self.workers:
            assert not worker.ready().has_exited, f"a {worker.language} worker died by itself"

    def call(self, command, **fields):
        """Gives a command to any buyer, and to another if that one fails or is killed."""
        while not self._stopping.is_set():
            if ready := [buyer for buyer in self.buyers if buyer.is_ready]:
                [buyer] = random.choices(ready, [WEIGHTS[buyer.language] for buyer in ready])
                if command == "delegate" and "deadline" in fields:
                    fields["deadline"] = round(time.time() * 1000) + DEADLINE_MS
                try:
                    return buyer.do(command, **fields)
                except Refused as refusal:
                    self.refusals[refusal.code] += 1
                    if refusal.code == "budget_exceeded":
                        self.refused_by[refusal.detail["budget"]][buyer.language] += 1
                    # A call that stalled until its own deadline has held nothing.
                    stalled = time.time() * 1000 >= fields.get("deadline", math.inf)
                    if refusal.code not in PASSING and not stalled:
                        raise
            time.sleep(0.5)
        raise Refused("stopped", "the run is over")

    def delegate(self, job, **terms):
        url, hold = self.suppliers[job.supplier].url, dollars(job.amount)
        terms |= {"key": job.key, "hold": hold, "budget": job.budget}
        return self.call("delegate", url=url, text=job.item, **terms)

    def damage(self, job):
        """Opens a delegation, and spoils its blob."""
        id = self.delegate(job)
        spoil = """UPDATE holdback_delegations
            SET state = overlay(state PLACING 'rust' FROM 40), version = version + 1, due_at = 1
            WHERE id = $1"""
        self.postgres.query(spoil, id)
        return id

    def run(self, jobs, kills):
        """Feeds the jobs in rounds. Each ends with a blow, while its last calls are under way."""
        victims = []
        while len(victims) < kills:
            victims += self.chance.sample(self.workers, len(self.workers))
        blows = victims[:kills]
        blows.insert(kills // 2, self.postgres)
        calls = []
        for number, victim in enumerate(blows):
            self.all_ready()
            batch = jobs[number :: len(blows)]
            calls += [self._callers[job.budget].submit(self._perform, job) for job in batch]
            calls[-min(CALLERS, len(batch) // 2)].result()
            self._strike(victim)
        for call in calls:
            call.result()
        self.all_ready()

    def until_open(self, count, patience):
        query = "SELECT count(*) FROM holdback_delegations WHERE reason IS NULL"
        until("all close", lambda: self.postgres.query(query)[0][0] == count, patience, pause=1)

    def _perform(self, job):
        in_flight = self._in_flight[job.item]
        self.delegate(job, deadline=None)
        if job.kind == "keep":
            return
        in_flight.wait(1)
        try:
            self.call("revoke", key=job.key)
        except Refused as refusal:
            if (job.kind, refusal.code) != ("race", "not_allowed"):  # The work won the race.
                raise

    def _delay(self, item):
        self._in_flight[item].set()
        time.sleep(random.uniform(0, 0.2))

    def _strike(self, victim):
        if victim is self.postgres:
            victim.control("restart")
            self.strikes.append("postgres")
        else:
            victim.kill()
            victim.start()
            self.strikes.append(f"{victim.language} {type(victim).__name__.lower()}")
