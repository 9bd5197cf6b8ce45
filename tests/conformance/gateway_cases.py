"""The gateway runs every buyer's case but these, which have no meaning for it."""

import ast
from pathlib import Path

import pytest

CALLBACK = "It has one token for an upstream, and no callback to ask for another."
RECEIPT = "It ends on a request for a receipt, which the gateway makes of A2A agents alone."
WORKER = "It always runs its worker."

NO_MEANING = {
    "test_the_same_holds_over_mcp": "It runs admission on A2A cards alone.",
    "test_an_error_from_the_tool_frees_nothing_by_itself": RECEIPT,
    "test_open_work_is_resumed_although_the_server_is_down_at_the_start": RECEIPT,
    "test_after_a_401_the_next_source_is_tried": CALLBACK,
    "test_the_callback_is_asked_after_a_connect_with_no_token": CALLBACK,
    "test_a_follow_up_adds_its_task_to_the_users_references": (
        "The agent writes its own references, and the gateway adds none."
    ),
    "test_the_same_call_is_the_same_in_every_language_and_spelling": (
        "A key is one caller's at one upstream, and is never an SDK's business key."
    ),
    "test_a_push_is_taken_only_with_its_token": "It has no webhook: notifications go to the agent.",
    "test_a_send_that_finds_nobody_is_made_again_when_the_supplier_is_back": (
        "It sends only while a client waits, and this one has had its answer."
    ),
    "test_with_no_worker_whoever_waits_moves_the_delegation_along": WORKER,
    "test_one_pass_of_the_worker_does_what_another_process_left_due": WORKER,
    "test_a_wait_that_runs_out_says_what_would_close_the_hold": (
        "An agent knows of no hold, and cannot wait for one to close."
    ),
}


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    files = list(Path(__file__).parent.glob("test_buyer_*.py"))
    names = {getattr(it, "name", "") for file in files for it in ast.parse(file.read_text()).body}
    assert NO_MEANING.keys() <= names, f"there is no such case: {NO_MEANING.keys() - names}"

    def is_left_out(item: pytest.Item) -> bool:
        params = getattr(getattr(item, "callspec", None), "params", {})
        is_buyers = item.path in files and item.name.partition("[")[0] not in NO_MEANING
        return params.get("language") == "gateway" and not is_buyers

    config.hook.pytest_deselected(items=[it for it in items if is_left_out(it)])
    items[:] = [it for it in items if not is_left_out(it)]
