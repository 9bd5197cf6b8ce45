"""Runs the example's graph, and dies by SIGKILL at its first send: URL FILE request|response."""

import os
import signal
import sys

import httpx
from buying_graph import Buyer, build, run, script
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.sqlite import SqliteSaver


def die_on_post(message):
    if getattr(message, "request", message).method == "POST":
        os.kill(os.getpid(), signal.SIGKILL)


url, file, moment = sys.argv[1:]
http = httpx.Client(event_hooks={moment: [die_on_post]})
with SqliteSaver.from_conn_string(file) as checkpoints:
    graph = build(Buyer(RunnableLambda(script), url, http), checkpoints)
    run(graph, {"configurable": {"thread_id": "req-812"}}, "40 chairs")
