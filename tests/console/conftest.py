import os
import shutil
import tempfile
from urllib.parse import urlsplit

import pytest
from consoles import Console, sign_in
from demo import prepare
from gateways import Postgres, binary
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    """The demo's store."""
    directory = tmp_path_factory.mktemp("filled")
    prepare(binary(), directory)
    return directory


@pytest.fixture
def start_console(filled, tmp_path):
    """Starts a console on the test's own copy of that store."""
    shutil.copytree(filled, tmp_path, dirs_exist_ok=True)
    started = []

    def start(*arguments, port=0):
        started.append(Console(tmp_path, *arguments).start(port))
        return started[-1]

    yield start
    for console in started:
        if console.process.returncode is None:
            console.kill()


@pytest.fixture
def console(start_console):
    return start_console()


@pytest.fixture
def postgres_url():
    with tempfile.TemporaryDirectory() as directory:
        server = Postgres(directory)
        yield server.url
        server.run("stop")


@pytest.fixture(scope="session")
def browser(filled):
    """After the store, since Playwright keeps an event loop running in this thread."""
    found = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert found, "install Chromium, or set CHROMIUM to its path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=found, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def new_page(browser):
    """Each has cookies of its own. None may break the page's policy, or fetch from elsewhere."""
    contexts, faults = [], []

    def note_message(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def new(**options):
        contexts.append(context := browser.new_context(**options))
        context.set_default_timeout(60_000)
        context.route(lambda url: urlsplit(url).hostname != "127.0.0.1", refuse)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", note_message)
        return page

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    yield new
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page, console):
    """Ann's, who has signed in."""
    sign_in(page := new_page(), console)
    return page
