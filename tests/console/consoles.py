"""Runs `holdback-gateway console`, and does what a person does in it."""

import asyncio
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
from gateways import DELEGATOR, binary

import holdback


class Console:
    """The console alone, on the `holds.db` of a directory."""

    def __init__(self, directory, *arguments):
        self.directory = directory
        self.key = holdback.SigningKey.load(directory / "oversight.jwk")
        self.arguments = arguments or ("--store", "holds.db", "--key", "oversight.jwk")

    def start(self, port=0):
        command = [binary(), "console", *self.arguments, "--listen", f"127.0.0.1:{port}"]
        self.process = subprocess.Popen(
            command, cwd=self.directory, stdout=subprocess.PIPE, text=True
        )
        self.link = next(line for line in self.process.stdout if "http://" in line).split()[-1]
        self.url = re.match(r"http://[^/]+", self.link)[0]
        return self

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def client(self, name="Ann"):
        """One that has signed in, and is no browser."""
        client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        form = {"pass": self.link.rpartition("=")[2], "name": name}
        assert client.post("/welcome", data=form).status_code == 303
        return client

    def with_gate(self, work):
        """Reads or changes the store behind the console's back, as the buyer's program does."""

        async def run():
            store = self.directory / "holds.db"
            gate = holdback.Gate(store, delegator=DELEGATOR, oversight=self.key)
            try:
                return await work(gate)
            finally:
                await gate.close()

        # Playwright keeps an event loop running in this thread.
        with ThreadPoolExecutor() as thread:
            return thread.submit(asyncio.run, run()).result()

    def buy(self, what, hold, **terms):
        async def buy(gate):
            order = gate.effect("buy", supplier=terms.pop("supplier", "https://a.example"))(_place)
            return (await order(what, hold=hold, summary=what, **terms)).view

        return self.with_gate(buy)

    def hold(self, words):
        """The view of the one delegation whose summary has these words."""

        async def find(gate):
            views = [it.view async for it in gate.delegations()]
            [view] = [it for it in views if words in it.detail.get("summary", "")]
            return view

        return self.with_gate(find)

    def budget(self, name):
        return self.with_gate(lambda gate: gate.budget(name))

    def journal(self, **query):
        async def read(gate):
            return [entry async for entry in gate.journal(**query)]

        return self.with_gate(read)


def _place(request, *, key):
    return {"id": key, "note": request}


def sign_in(page, console, name="Ann"):
    page.goto(console.link)
    page.get_by_label("Your name").fill(name)
    page.get_by_role("button", name="Sign in").click()


def open_hold(page, console, words):
    page.goto(f"{console.url}/hold?id={console.hold(words).id}")


def decide(page, label, reason="checked with the supplier"):
    """From a hold's page, through the review, to the end."""
    page.get_by_role("button", name=f"{label}…").click()
    confirm(page, label, reason)


def confirm(page, label, reason="checked with the supplier"):
    page.get_by_label("Why?").fill(reason)
    page.get_by_role("button", name=label, exact=True).click()


def hidden_fields(html, action):
    """Those of the first form that posts to `action`."""
    form = re.search(rf'<form method="post" action="{action}">.*?</form>', html, re.S)[0]
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', form))
