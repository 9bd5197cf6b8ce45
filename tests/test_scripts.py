"""What `make test` rests on: the runner of the suites, and the check of the machine."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
RUNNER = [sys.executable, ROOT / "scripts/suites.py"]
MAKEFILE = """\
.PHONY: build long short both broken blocked chain ping pong hang
build: tools/ready
	echo build >>order
tools/ready:
	mkdir tools && touch $@ && echo tools >>order
long: export WORD = long
long: build
	echo $$WORD >>order
short: | build
	echo short >>order
both: long short
broken:
	@echo expected 1, got 2 >&2; exit 1
blocked: broken
	echo blocked >>order
chain: blocked
	echo chain >>order
ping:
	echo >fifo
pong:
	cat fifo
hang:
	@echo waiting; echo >fifo; exec sleep 600
"""


def run(directory, *arguments):
    (directory / "Makefile").write_text(MAKEFILE)
    return subprocess.run([*RUNNER, *arguments], cwd=directory, text=True, capture_output=True)


def summary(output):
    """Each step's line, without its time."""
    lines = output.split("\n\n")[-2].splitlines()[:-1]
    return [" ".join(re.sub(r"\d+:\d\d", "", line).split()) for line in lines]


def test_what_two_suites_need_is_made_once_and_first(tmp_path):
    ran = run(tmp_path, "--jobs=1", "both")
    assert (tmp_path / "order").read_text().split() == ["tools", "build", "long", "short"]
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (0, "steps: 4 passed, 0 failed")


def test_a_suite_that_had_to_wait_keeps_its_place(tmp_path):
    ran = run(tmp_path, "--jobs=1", "long", "broken")
    assert re.findall(r"started +(\S+)", ran.stdout) == ["tools/ready", "build", "long", "broken"]


def test_a_failure_stops_only_what_needs_it(tmp_path):
    ran = run(tmp_path, "chain", "short")
    assert summary(ran.stdout) == [
        "tools/ready passed out/logs/tools-ready.log",
        "build passed out/logs/build.log",
        "short passed out/logs/short.log",
        "broken FAILED out/logs/broken.log",
        "blocked not run: it needs broken",
        "chain not run: it needs blocked",
    ]
    assert "expected 1, got 2" in ran.stdout
    assert "expected 1, got 2" in (tmp_path / "out/logs/broken.log").read_text()
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (1, "steps: 3 passed, 3 failed")


def test_suites_run_side_by_side(tmp_path):
    os.mkfifo(tmp_path / "fifo")  # Neither end of it opens until the other does.
    assert run(tmp_path, "ping", "pong").returncode == 0


def test_a_run_that_is_cut_off_says_what_was_hanging(tmp_path):
    (tmp_path / "Makefile").write_text(MAKEFILE)
    os.mkfifo(tmp_path / "fifo")
    command = [*RUNNER, "--jobs=1", "hang", "broken"]
    with subprocess.Popen(command, cwd=tmp_path, text=True, stdout=subprocess.PIPE) as runner:
        assert "started" in runner.stdout.readline()
        (tmp_path / "fifo").read_text()
        runner.send_signal(signal.SIGTERM)
        output = runner.stdout.read()
    assert summary(output) == ["hang STOPPED out/logs/hang.log", "broken not run"]
    assert (runner.returncode, "waiting" in output) == (1, True)


def test_a_misspelt_suite_is_refused(tmp_path):
    ran = run(tmp_path, "long", "shrot")
    assert (ran.returncode, "no target shrot" in ran.stderr) == (2, True)
    assert not (tmp_path / "order").exists()


def test_make_test_runs_every_suite_but_the_one_for_a_release():
    makefiles = [ROOT / "Makefile", *ROOT.glob("*/targets.mk"), *ROOT.glob("*/*/targets.mk")]
    suites = {
        it for path in makefiles for it in re.findall(r"^(test-\S+):", path.read_text(), re.M)
    }
    command = subprocess.check_output(["make", "--dry-run", "test"], cwd=ROOT, text=True)
    assert suites - set(command.split()) == {"test-dist"}


def test_make_test_first_names_what_it_cannot_install(tmp_path):
    hidden = {"go", "chromium", "google-chrome", "apt-get", "brew"}
    for directory in os.get_exec_path():
        for program in Path(directory).absolute().glob("*"):
            if program.name not in hidden and not (tmp_path / program.name).is_symlink():
                (tmp_path / program.name).symlink_to(program)
    env = os.environ | {"PATH": str(tmp_path), "CHROMIUM": ""}
    # If the check let it through, RUN would keep this test from starting every suite again.
    command = ["make", "--no-print-directory", "test", "RUN=echo"]
    ran = subprocess.run(command, cwd=ROOT, env=env, text=True, capture_output=True)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert [" ".join(line.split()) for line in ran.stderr.splitlines()[1:3]] == [
        "Go 1.26 or later micromamba install -n base -c conda-forge go",
        "Chromium sudo apt-get install chromium",
    ]
