"""A LangGraph agent that keeps a delegation's state in the graph's own checkpoint.

    python buying_graph.py SUPPLIER_URL CHECKPOINTS_FILE [--revoke]

Run it again after a crash, and it goes on from the checkpoint. The supplier speaks A2A 1.0 over
JSON-RPC, and has a ledger. The model is scripted, so nothing else is called.

LangGraph writes a checkpoint between any two nodes, and that is the save before the send. Three
rules make it safe:

1. Invoke with `durability="sync"`. By default the next node starts while the checkpoint is being
   written, so a crash could leave an order that no checkpoint knows of.
2. Keep the actions out of the checkpoint. A resumed `act` then has nothing to do, and the component
   decides whether the work may be sent again.
3. Run a thread in one process at a time, and only from its latest checkpoint. A checkpointer does
   not compare revisions, and replaying from before `hold` places a second order.

It takes one tool call at a time. Each poll is two steps of the graph, so raise `recursion_limit`
for long work. Budgets, business keys and the `holdback` command need a `Gate`.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import httpx
from langchain_core.language_models import LanguageModelLike
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from holdback import InvalidInput, TooLarge
from holdback.core import Action, admission, gate


class State(MessagesState, total=False):
    call: ToolCall  # What the model asked for. A repeated send is written from it.
    blob: str
    # Never checkpointed. LangGraph repeats a node after a crash, and must not repeat a send.
    actions: Annotated[list[Action], UntrackedValue]


Graph: TypeAlias = CompiledStateGraph[State, Any, Any, Any]
Update: TypeAlias = dict[str, Any]


@dataclass
class Buyer:
    """The nodes. Only `act` talks to the supplier, and only about what an earlier node saved."""

    model: LanguageModelLike
    url: str
    http: httpx.Client
    token: str | None = None
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], object] = time.sleep

    def think(self, state: State) -> Update:
        return {"messages": [self.model.invoke(state["messages"])]}

    def hold(self, state: State) -> Update:
        [call] = tool_calls(state)
        opened = gate.open(self.admit(), self.now())
        step = gate.submit(opened.state, self.now())
        return {"call": call, "blob": step.state, "actions": step.actions}

    def act(self, state: State) -> Update:
        blob = state["blob"]
        for action in state.get("actions", []):  # After a crash there are none.
            outcome = self.perform(action, state)
            try:
                blob = gate.reply(blob, outcome, self.now()).state
            except (InvalidInput, TooLarge) as error:
                unread = gate.Outcome(action.ticket, None, str(error))
                blob = gate.reply(blob, unread, self.now()).state
        return {"blob": blob, "actions": []}

    def wait(self, state: State) -> Update:
        step = gate.advance(state["blob"], self.now())
        while not step.actions and step.wake_at is not None:
            self.sleep(max(0, step.wake_at - self.now()) / 1000)
            step = gate.advance(step.state, self.now())
        if any(action.kind == "resend" for action in step.actions):
            step = gate.submit(step.state, self.now())
        return {"blob": step.state, "actions": step.actions}

    def report(self, state: State) -> Update:
        view = gate.release(state["blob"], self.now())
        return {"messages": [ToolMessage(str(view.reason), tool_call_id=state["call"]["id"])]}

    def is_closed(self, state: State) -> bool:
        return gate.inspect(state["blob"], self.now()).obligation == "closed"

    def admit(self) -> gate.Terms:
        """Raises unless the token covers the task's whole life."""
        card = self.http.get(f"{self.url.rstrip('/')}/.well-known/agent-card.json")
        agent = admission.prepare(card.raise_for_status().text)
        grant = admission.Token(self.token) if self.token else admission.Scopes("")
        admission.admit(agent.prepared, grant, None, self.now())
        options = dict(agent.terms or {})
        return gate.Terms(
            protocol=options.pop("protocol"),
            endpoint=options.pop("endpoint"),
            supplier=options.pop("supplier"),
            delegator="https://buyer.example",
            class_="procurement",
            amount=125_000,
            currency="USD",
            options=options,
        )

    def perform(self, action: Action, state: State) -> gate.Outcome:
        if action.request:
            method, url, headers, body, credential = action.request
            request = self.http.build_request(method, url, headers=headers, content=body)
        else:
            request, credential = self.write_send(action, state), "work"
        if self.token and credential != "none":
            request.headers["Authorization"] = f"Bearer {self.token}"
        try:
            answer = self.http.send(request)
        except httpx.HTTPError as error:
            return gate.Outcome(action.ticket, None, type(error).__name__)
        challenge = answer.headers.get("WWW-Authenticate")
        return gate.Outcome(action.ticket, answer.status_code, answer.text, challenge)

    def write_send(self, send: Action, state: State) -> httpx.Request:
        work = {"role": "ROLE_USER", "parts": [{"text": state["call"]["args"]["item"]}]}
        params = {
            "message": work | send.detail["message"],
            "configuration": {"returnImmediately": True},
        }
        call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params}
        endpoint = gate.inspect(state["blob"], self.now()).detail["endpoint"]
        return self.http.build_request("POST", endpoint, headers=send.detail["headers"], json=call)

    def now(self) -> int:
        return int(self.clock() * 1000)


def tool_calls(state: State) -> list[ToolCall]:
    last = state["messages"][-1]
    return last.tool_calls if isinstance(last, AIMessage) else []


def build(buyer: Buyer, checkpoints: BaseCheckpointSaver[Any]) -> Graph:
    graph = StateGraph(State)
    for node in (buyer.think, buyer.hold, buyer.act, buyer.wait, buyer.report):
        graph.add_node(node)
    graph.add_edge(START, "think")
    graph.add_conditional_edges("think", lambda state: "hold" if tool_calls(state) else END)
    graph.add_edge("hold", "act")
    graph.add_conditional_edges("act", buyer.is_closed, {True: "report", False: "wait"})
    graph.add_edge("wait", "act")
    graph.add_edge("report", "think")
    return graph.compile(checkpoints)


def run(graph: Graph, thread: RunnableConfig, request: str) -> str:
    """Starts the thread, or goes on with it. Gives the model's last word."""
    start = None if graph.get_state(thread).created_at else {"messages": [("user", request)]}
    # By default LangGraph starts the next node while the checkpoint is still being written.
    state = graph.invoke(start, thread, durability="sync")
    return str(state["messages"][-1].content)


def revoke(graph: Graph, thread: RunnableConfig, now: int) -> None:
    """For a thread that is not running. The undo is pursued when it runs again."""
    step = gate.revoke(graph.get_state(thread).values["blob"], None, now)
    graph.update_state(thread, {"blob": step.state}, as_node="act")


def script(messages: Any) -> BaseMessage:
    """A model that orders whatever the user says, and then repeats the tool's answer."""
    heard = messages[-1]
    if isinstance(heard, ToolMessage):
        return AIMessage(f"The tool says {heard.content}.")
    call = ToolCall(name="procure", args={"item": heard.content}, id=f"call-{len(messages)}")
    return AIMessage("", tool_calls=[call])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("url")
    parser.add_argument("file")
    parser.add_argument("--revoke", action="store_true")
    arguments = parser.parse_args()
    with httpx.Client() as http, SqliteSaver.from_conn_string(arguments.file) as checkpoints:
        token = os.environ.get("SUPPLIER_TOKEN")
        buyer = Buyer(RunnableLambda(script), arguments.url, http, token)
        graph = build(buyer, checkpoints)
        thread: RunnableConfig = {"configurable": {"thread_id": "req-812"}}
        if arguments.revoke:
            revoke(graph, thread, buyer.now())
        print(run(graph, thread, "40 chairs"))
