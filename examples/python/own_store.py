"""A host that keeps the state itself, here in a file: blob in, step out.

    python own_store.py STATE_FILE ENDPOINT OVERSIGHT_JWKS

It sends work to an A2A 1.0 JSON-RPC endpoint, and follows it until the hold closes. Run it again
after a crash, and it goes on from the file.
"""

import os
import sys
import time
from pathlib import Path

import httpx

from holdback.core import Action, evidence, gate


def now() -> int:
    return time.time_ns() // 1_000_000


def run(file: Path, terms: gate.Terms) -> gate.View:
    if file.exists():
        step = gate.advance(file.read_text(), now())
    else:
        step = gate.submit(gate.open(terms, now()).state, now())
    while True:
        save(file, step.state)  # Always before the actions.
        for action in step.actions:
            step = gate.reply(step.state, perform(action, terms.endpoint), now())
            save(file, step.state)
        if step.wake_at is None:
            return step.view
        time.sleep(max(0, step.wake_at - now()) / 1000)
        step = gate.advance(step.state, now())


def save(file: Path, state: str) -> None:
    with open(f"{file}.new", "w") as new:
        new.write(state)
        new.flush()
        os.fsync(new.fileno())
    os.replace(new.name, file)


def perform(action: Action, endpoint: str) -> gate.Outcome:
    try:
        if request := action.request:
            method, url, headers, body, _credential = request
            answer = httpx.request(method, url, headers=headers, content=body)
        else:  # The send is the one request that the host writes.
            work = {"role": "ROLE_USER", "parts": [{"text": "40 chairs"}]}
            params = {
                "message": work | action.detail["message"],
                "configuration": {"returnImmediately": True},
            }
            call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
            answer = httpx.post(endpoint, headers=action.detail["headers"], json=call)
    except httpx.HTTPError as error:
        return gate.Outcome(action.ticket, None, type(error).__name__)
    challenge = answer.headers.get("WWW-Authenticate")
    return gate.Outcome(action.ticket, answer.status_code, answer.text, challenge)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    _, state_file, endpoint, jwks = sys.argv
    terms = gate.Terms(
        protocol="a2a",
        endpoint=endpoint,
        delegator="https://buyer.example",
        supplier=endpoint,
        class_="procurement",
        amount=125_000,
        currency="USD",
        options={"oversight_keys": evidence.public_keys(Path(jwks).read_text("utf-8"))},
    )
    view = run(Path(state_file), terms)
    print(view.task, view.obligation, view.spent)
