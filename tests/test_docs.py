"""Every snippet in the docs is code that a test runs, and every link and name is real."""

import re
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LISTED = subprocess.check_output(["git", "ls-files", "*.md"], cwd=ROOT, text=True).split()
PAGES = pytest.mark.parametrize("page", LISTED)

BLOCK = re.compile(r"(?:<!-- (from|run): (\S+) -->\n)?^```(\w*)\n(.*?)^```$", re.S | re.M)
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)")
COMMAND = re.compile(r"^(cargo|go|holdback|holdback-gateway|make|npm|pip|python) +[a-z-]", re.M)
PINS = {
    "Python": "sdk/python/tests/surface.txt",
    "JavaScript": "sdk/js/test/api.txt",
    "Go": "sdk/go/api.txt",
}


def is_excerpt(snippet, source):
    wanted, lines = snippet.splitlines(), source.splitlines()
    windows = ("\n".join(lines[at : at + len(wanted)]) for at in range(len(lines)))
    return any(textwrap.dedent(window).splitlines() == wanted for window in windows)


def runs(source, page, snippet):
    """Whether a file names the page in its code, or is a script that has each of the commands."""
    code = [line for line in source.splitlines() if not line.lstrip().startswith(("#", "//"))]
    commands = {line.partition("#")[0].strip() for line in snippet.splitlines()}
    return any(f'{page}"' in line for line in code) or commands <= set(code)


def anchors(path):
    headings = re.findall(r"^#+ (.*)$", BLOCK.sub("", path.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@PAGES
def test_every_snippet_is_an_excerpt_or_is_run_from_the_page(page):
    for how, path, language, snippet in BLOCK.findall((ROOT / page).read_text()):
        if language == "text":
            assert not COMMAND.search(snippet), f"no test runs these commands:\n{snippet}"
            continue
        assert how, f"no test runs this snippet:\n{snippet}"
        source = (ROOT / path).read_text()
        if how == "from":
            assert is_excerpt(snippet, source), f"{path} no longer has:\n{snippet}"
        else:
            assert runs(source, page, snippet), f"{path} does not read {page}"


def test_a_mention_of_a_page_is_not_taken_for_running_it():
    assert runs('(ROOT / "docs/go.md").read_text()', "docs/go.md", "go get")
    assert runs("make demo\nmake test\n", "README.md", "make test  # Every test.\n")
    for source in ("go = 1", '# See "docs/go.md"', '//! As in "docs/go.md".', "make test"):
        assert not runs(source, "docs/go.md", "make test\ngo get\n")


@PAGES
def test_every_link_leads_somewhere(page):
    here = ROOT / page
    for path, anchor in LINK.findall(BLOCK.sub("", here.read_text())):
        target = here.parent / path if path else here
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in LISTED if page.startswith("docs/") and page not in readme] == []


def quoted(text):
    """Each word of the code spans in a text."""
    return set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", BLOCK.sub("", text)))))


def pinned(language):
    return (ROOT / PINS[language]).read_text()


def table_of_names():
    """The words in each language's column."""
    rows = [line.split("|")[2:-1] for line in (ROOT / "docs/names.md").read_text().splitlines()]
    columns = zip(*(row for row in rows if len(row) == len(PINS)), strict=True)
    return {language: quoted("".join(it)) for language, it in zip(PINS, columns, strict=True)}


def the_buyers_names():
    """The methods and terms that Python has."""
    names = r"^holdback\.(?:Gate\.|Delegation\.|Gate takes |Terms has |Gate.connect \w+s )(\w+)"
    return set(re.findall(names, pinned("Python"), re.M)) - {"rules", "store", "url", "async"}


@pytest.mark.parametrize("language", PINS)
def test_the_table_of_names_has_only_public_names(language):
    names = table_of_names()[language]
    assert names and names <= set(re.findall(r"\w+", pinned(language)))


def test_a_name_that_the_table_leaves_out_follows_its_rule():
    javascript = set(re.findall(r"\w+", pinned("JavaScript")))
    go = set(re.findall(r"\w+", pinned("Go").replace("ID", "Id")))
    for name in the_buyers_names() - table_of_names()["Python"]:
        pascal = name.title().replace("_", "")
        camel = pascal[0].lower() + pascal[1:]
        assert pascal in go and {camel, f"{camel}Ms"} & javascript, name


def test_the_manual_names_every_method_and_term():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    assert the_buyers_names() - set(re.findall(r"[`.](\w+)", manual)) == set()


def test_the_runbook_has_every_cause_of_escalation():
    source = (ROOT / "src/gate/obligation.rs").read_text()
    cases = re.findall(r"(\w+),", re.search(r"enum Escalation \{(.*?)\}", source, re.S)[1])
    causes = {re.sub(r"\B([A-Z])", r"_\1", case).lower() for case in cases}
    assert causes and causes <= quoted((ROOT / "docs/runbook.md").read_text())


def test_the_architecture_names_only_files_that_exist():
    paths = re.findall(r"`([\w-]+/[\w./-]*)`", (ROOT / "ARCHITECTURE.md").read_text())
    assert paths and [path for path in paths if not (ROOT / path).exists()] == []
