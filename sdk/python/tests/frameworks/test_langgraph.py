import asyncio
import json
import os
import signal
import sys
import time
from pathlib import Path

import buying_graph
import httpx
import pytest
from buying_graph import Buyer, build, run, script
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.sqlite import SqliteSaver

from holdback.core import gate

THREAD = {"configurable": {"thread_id": "req-812"}}


class Process:
    """The example with a fresh memory, and a clock that jumps over its waits."""

    def __init__(self, url, checkpoints):
        self.sent = []
        self.skipped = 0
        http = httpx.Client(event_hooks={"request": [self.note]})
        self.buyer = Buyer(RunnableLambda(script), url, http, "s3cret", self.time, self.sleep)
        self.graph = build(self.buyer, checkpoints)

    def note(self, request):
        if request.method == "POST":
            self.sent.append(json.loads(request.content)["method"])

    def time(self):
        return time.time() + self.skipped

    def sleep(self, seconds):
        self.skipped += seconds
        time.sleep(0.05)

    def view(self):
        return gate.inspect(self.graph.get_state(THREAD).values["blob"], self.buyer.now())

    def start(self):
        return asyncio.create_task(asyncio.to_thread(run, self.graph, THREAD, "40 chairs"))


@pytest.fixture
def file(tmp_path):
    return str(tmp_path / "checkpoints.db")


@pytest.fixture
def checkpoints(file):
    with SqliteSaver.from_conn_string(file) as saver:
        yield saver


async def python(*arguments):
    env = os.environ | {"PYTHONPATH": str(Path(buying_graph.__file__).parent)}
    child = await asyncio.create_subprocess_exec(sys.executable, *arguments, env=env, stdout=-1)
    output, _ = await child.communicate()
    return child.returncode, output.decode()


async def crash(fake, file, moment):
    status, _ = await python(Path(__file__).with_name("doomed_graph.py"), fake.url, file, moment)
    assert status == -signal.SIGKILL


@pytest.mark.parametrize("moment", ["request", "response"])
async def test_a_graph_that_is_killed_at_its_send_resumes_with_one_order(
    fake, file, checkpoints, moment
):
    await crash(fake, file, moment)
    resumed = Process(fake.url, checkpoints)
    before = resumed.view()
    assert (before.task, before.held) == ("in_doubt", 125_000)

    resumed.graph.invoke(None, THREAD, durability="sync", interrupt_after=["act"])
    assert resumed.sent == [], "the send was replayed from the checkpoint"
    running = resumed.start()
    (await fake.next_order()).complete()

    assert await running == "The tool says completed."
    assert len(fake.orders) == 1
    assert (resumed.view().id, resumed.view().spent) == (before.id, 125_000)
    assert not any(b"s3cret" in path.read_bytes() for path in Path(file).parent.iterdir())


async def test_an_order_whose_answer_was_lost_in_the_crash_can_be_revoked(fake, file):
    await crash(fake, file, "response")
    order = await fake.next_order()

    ended = await python(buying_graph.__file__, fake.url, file, "--revoke")

    assert ended == (0, "The tool says compensated.\n")
    assert fake.orders == [order]
    assert not order.open


async def test_nothing_is_sent_if_the_checkpoint_is_not_saved(fake, checkpoints, monkeypatch):
    put = checkpoints.put

    def failing(config, checkpoint, *rest):
        if "blob" in checkpoint["channel_values"]:
            raise OSError("the disk is full")
        return put(config, checkpoint, *rest)

    monkeypatch.setattr(checkpoints, "put", failing)
    process = Process(fake.url, checkpoints)

    with pytest.raises(OSError, match="the disk is full"):
        await process.start()

    assert process.sent == []
