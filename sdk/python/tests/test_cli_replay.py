import json

import pytest
from cli_support import ROOT, run

from holdback._cli import scenario
from holdback.core import gate

SCENARIOS = sorted((ROOT / "host-test/scenarios").glob("*.json"))


@pytest.fixture
def fee():
    return json.loads((ROOT / "host-test/scenarios/fee.json").read_text())


@pytest.fixture
def replay(tmp_path):
    def replay(content, *flags, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "scenario.json").write_text(text, encoding)
        return run("replay", tmp_path / "scenario.json", *flags)

    return replay


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_scenario(path):
    ran = run("replay", path, "--json")
    assert (ran.code, ran.err) == (0, "")
    steps = json.loads(path.read_text())["steps"]
    for step, line in zip(steps, map(json.loads, ran.out.splitlines()), strict=True):
        for name, expected in step.get("expect", {}).items():
            if name == "due":
                assert set(expected) <= set(line["actions"])
            elif name == "not_due":
                assert not set(expected) & set(line["actions"])
            else:
                assert line[name] == expected


@pytest.mark.parametrize(
    ("expect", "fault"),
    [
        ({"held": 1}, "expected held 1, got 120000"),
        ({"due": ["cancel"]}, "expected cancel to be due"),
        ({"not_due": ["send"]}, "expected send to be not due"),
        ({"error": "not_allowed"}, "expected not_allowed, got none"),
    ],
)
def test_a_failed_expectation_is_named_and_the_rest_is_played(fee, replay, expect, fault):
    fee["steps"][0]["expect"] = expect
    ran = replay(fee, "--json")
    assert (ran.code, len(ran.out.splitlines())) == (1, len(fee["steps"]))
    assert f"step 1: {fault}" in ran.err
    assert f"FAILED: {fault}" in replay(fee).out


def test_an_error_fails_a_step_only_if_something_else_was_expected(fee, replay):
    fee["steps"] = [{"at": 1, "do": "release"}]
    ran = replay(fee, "--json")
    assert (ran.code, ran.json["error"]) == (0, "compensation_unconfirmed")
    fee["steps"][0]["expect"] = {"held": 120000}
    assert replay(fee).code == 1


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("submit", "not a JSON object"),
        ({"do": "submit"}, 'no "at"'),
        ({"at": -1, "do": "submit"}, "whole number"),
        ({"at": 1, "do": "sumbit"}, "sumbit"),
        ({"at": 1, "do": "reply", "to": "send"}, "no_answer"),
        ({"at": 1, "do": "submit", "expect": {"hled": 1}}, "hled"),
    ],
)
def test_a_bad_step_plays_nothing(fee, replay, step, cause):
    fee["steps"].insert(2, step)
    ran = replay(fee)
    assert (ran.code, ran.out) == (2, "")
    assert "step 3" in ran.err
    assert cause in ran.err


def test_a_bad_file_or_bad_terms(fee, replay):
    for text in ("", "[]", "{", "[" * 100_000, '{"start": NaN}'):
        assert replay(text).code == 2
    fee["terms"]["fee_cpa"] = 1
    ran = replay(fee)
    assert ran.code == 2
    assert "fee_cpa" in ran.err


def test_a_misspelt_field_is_pointed_out(fee, replay):
    fee["steps"][0]["expcet"] = fee["steps"][0].pop("expect")
    assert "expcet" in replay(fee).err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(fee, replay, encoding):
    text = json.dumps(fee, indent=2).replace("\n", "\r\n")
    assert replay(text, "--json", encoding=encoding) == replay(fee, "--json")


def test_the_runner_yields_the_opening_blob_and_one_for_each_step(fee):
    played = list(scenario.play(fee))
    assert len(played) == len(fee["steps"]) + 1
    assert gate.inspect(played[0].state, 0).task == "unsent"
    assert gate.inspect(played[-1].state, 0).spent == 2500
