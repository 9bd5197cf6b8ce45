"""Every snippet in the docs is code that a test runs, and every link leads somewhere."""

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
