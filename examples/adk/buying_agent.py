"""A Google ADK agent whose remote order is revoked when its local run is cancelled.

    python buying_agent.py SUPPLIER_URL

The model is scripted, so nothing is called but the supplier.
"""

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncGenerator
from datetime import UTC, datetime, timedelta

from google.adk.agents import LlmAgent
from google.adk.models import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.tool_context import ToolContext
from google.genai import types

import holdback


def buying_agent(model: BaseLlm | str, acme: holdback.Supplier) -> LlmAgent:
    async def procure(item: str, tool_context: ToolContext) -> dict[str, str]:
        """Orders an item from the supplier, and waits for the outcome."""
        key = f"{tool_context.invocation_id}/{tool_context.function_call_id}"
        deadline = datetime.now(UTC) + timedelta(hours=1)  # A killed process cancels nothing.
        order = await acme.delegate(
            item, hold="1250.00 USD", key=key, deadline=deadline, revoke_on_stop=True
        )
        return {"outcome": str((await order.settled()).reason)}

    return LlmAgent(name="buyer", model=model, instruction="Order what is asked.", tools=[procure])


class ScriptedModel(BaseLlm):
    """Orders whatever the user says, and then repeats the tool's answer."""

    model: str = "scripted"

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        [heard] = llm_request.contents[-1].parts or []
        if heard.function_response:
            part = types.Part(text=f"The tool says {heard.function_response.response}.")
        else:
            part = types.Part.from_function_call(name="procure", args={"item": heard.text})
        yield LlmResponse(content=types.Content(role="model", parts=[part]))


async def ask(agent: LlmAgent, text: str, abort: asyncio.Event | None = None) -> str:
    """One run of the agent. Gives the last thing that it said."""
    runner = InMemoryRunner(agent)
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="me")
    message = types.UserContent(text)
    said = ""
    async for event in runner.run_async(
        user_id="me", session_id=session.id, new_message=message, abort_signal=abort
    ):
        if event.content and event.content.parts:
            said = event.content.parts[0].text or said
    return said


async def main(url: str) -> None:
    gate = holdback.Gate("holds.db", delegator="https://buyer.example")
    acme = await gate.connect(url, token=os.environ.get("SUPPLIER_TOKEN"))
    async with gate.running():
        run = asyncio.create_task(ask(buying_agent(ScriptedModel(), acme), "40 chairs"))
        while not (run.done() or await gate.holds()):
            await asyncio.sleep(0.1)
        holds = await gate.holds()
        run.cancel()  # The user changes their mind.
        with contextlib.suppress(asyncio.CancelledError):
            print(await run)
        for order in holds:
            view = await order.settled(timeout=60)
            print(f"{view.reason}: {order.held} is held")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    asyncio.run(main(sys.argv[1]))
