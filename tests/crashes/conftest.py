import functools
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import forkserver
from pathlib import Path

import pytest
from world import World, forks

SIDE_BY_SIDE = 6
tested = Counter()


@pytest.fixture(scope="session", autouse=True)
def warm_parent():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), os.pathsep)
        forks.set_forkserver_preload(["warm"])
        forkserver.ensure_running()


@pytest.fixture(scope="session")
def clean_run(tmp_path_factory):
    """A story's run with no fault, whose saves are the points to strike at."""
    folder = tmp_path_factory.mktemp("clean")
    return functools.cache(lambda story: World(folder / str(story), story).run())


@pytest.fixture
def strike(tmp_path):
    """Runs a story once for each fault, and judges each world."""

    def one(story, fault, judge):
        world = World(tmp_path / "-".join(map(str, fault)), story, fault)
        try:
            judge(world.run())
        except Exception as error:
            error.add_note(f"{fault}, while saving {world.struck_at}")
            raise

    def all_of(story, faults, judge):
        with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
            runs = [pool.submit(one, story, fault, judge) for fault in faults]
        if failures := [run.exception() for run in runs if run.exception()]:
            raise ExceptionGroup(f"{len(failures)} of {len(runs)} cases failed", failures)
        tested.update(f"{fault.kind} at {fault.store}" for fault in faults)

    return all_of


def pytest_terminal_summary(terminalreporter):
    for what, count in sorted(tested.items()):
        terminalreporter.line(f"{count:4} points: {what}")
