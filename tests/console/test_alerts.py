"""The webhook, checked by the Standard Webhooks library."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
from consoles import Console
from gateways import until, whole
from shop import Server
from standardwebhooks import Webhook

import holdback.sync

SECRET = "whsec_" + base64.b64encode(b"twenty-four bytes or more").decode()


class Endpoint(Server):
    def __init__(self):
        self.status = 200
        super().__init__(lambda _: (self.status, "ok"))

    def config(self):
        return (
            f'[console.alerts]\nurl = "{self.url}/hook"\nsecret.file = "secret"\nevery = "100ms"\n'
        )

    def messages(self):
        """By id, which a retry keeps."""
        verify = Webhook(SECRET).verify
        return {
            it.headers["webhook-id"]: verify(it.body, dict(it.headers)) for it in self.requests[:]
        }

    def wait_for(self, count):
        until(lambda: len(self.messages()) >= count, f"{count} messages")
        return list(self.messages().values())


@pytest.fixture
def endpoint(tmp_path):
    with (endpoint := Endpoint()).running():
        (tmp_path / "secret").write_text(SECRET)
        (tmp_path / "alerts.toml").write_text(whole(endpoint.config()))
        yield endpoint


def test_each_need_is_told_once_by_two_consoles_with_a_link_to_its_page(start_console, endpoint):
    console = start_console("alerts.toml")
    [first] = endpoint.wait_for(1)
    hall = console.hold("Conference hall")
    link = f"{console.url}/hold?id={hall.id}"
    assert first["text"].startswith(f"<{link}|Stuck>: 4,800.00 USD with `https://venues.example`")
    assert (len(first["holds"]), first["more_holds"]) == (9, 0)
    assert "Conference hall" in console.client().get(link).text

    start_console("alerts.toml")
    new = console.buy("A lathe", "1300.00 USD", budget="operations", supplier="<!channel> & co")
    _, second = endpoint.wait_for(2)
    assert [it["id"] for it in second["holds"]] == [new.id]
    assert "`&lt;!channel&gt; &amp; co`" in second["text"]


def test_a_secret_without_its_prefix_is_read_as_the_library_reads_it(
    start_console, endpoint, tmp_path
):
    (tmp_path / "secret").write_text(SECRET.removeprefix("whsec_"))
    start_console("alerts.toml")
    assert endpoint.wait_for(1)[0]["type"] == "holdback.attention"


def test_a_budget_near_its_limit_is_told_once_for_each_limit(start_console, endpoint):
    console = start_console("alerts.toml")
    endpoint.wait_for(1)
    console.with_gate(lambda gate: gate.set_budget("tea", "100.00 USD"))
    console.buy("tea", "79.00 USD", budget="tea")
    console.buy("milk", "1.00 USD", budget="tea")
    assert "`tea` has used 80.00 USD of 100.00 USD" in endpoint.wait_for(2)[1]["text"]
    console.buy("sugar", "5.00 USD", budget="tea")
    console.with_gate(lambda gate: gate.set_budget("tea", "90.00 USD"))
    assert "85.00 USD of 90.00 USD" in endpoint.wait_for(3)[2]["text"]


def test_an_outage_and_a_restart_lose_nothing_and_end_in_no_flood(start_console, endpoint):
    endpoint.status = 503
    console = start_console("alerts.toml")
    until(lambda: len(endpoint.requests) >= 2, "a retry")
    console.kill()
    console.with_gate(lambda gate: gate.set_budget("tools", "900.00 USD", approval_over="1.00 USD"))
    for number in range(13):
        console.buy(f"Hammer {number}", "12.00 USD", budget="tools")
    tried = len(endpoint.requests)
    endpoint.status = 200
    start_console("alerts.toml")

    first, second = endpoint.wait_for(2)
    assert (
        endpoint.requests[tried].headers["webhook-id"] == endpoint.requests[0].headers["webhook-id"]
    )
    assert len(first["holds"]) == 9
    assert (len(second["holds"]), second["more_holds"]) == (10, 3)


def test_alerts_go_out_from_postgresql(filled, endpoint, tmp_path, postgres_url):
    def buy():
        gate = holdback.sync.Gate(
            postgres_url, delegator="https://buyer.example", oversight=console.key
        )
        gate.set_budget("q4", "100.00 USD", approval_over="1.00 USD")
        gate.effect("buy", supplier="https://a.example")(lambda request, *, key: key)(
            "a desk", hold="90.00 USD", budget="q4"
        )
        gate.close()

    console = Console(filled, tmp_path / "alerts.toml", "--store", postgres_url)
    with ThreadPoolExecutor() as thread:
        thread.submit(buy).result()
    console.start()
    try:
        [message] = endpoint.wait_for(1)
    finally:
        console.kill()
    assert [it["needs"] for it in message["holds"]] == [["approval"]]
    assert [it["used"] for it in message["budgets"]] == [9000]
