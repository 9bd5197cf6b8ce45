"""No way of writing a request gets round a recipe: each is refused, and the shop hears nothing."""

import gzip
import http.client
import json

import pytest
from agent import code
from gateways import Gateway, until
from shop import Server, Shop

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
ORDER = '{"total": 1}'

# With `POST /{anything}` passed, a spelling that slipped by the recipe would reach the shop.
CONFIG = """
[upstreams.NAME]
http = "URL"
encoding = "NAME"
pass = [
  "POST /{anything}",
  "POST /{any}/",
  { request = "POST /orders/{id}/notes", when = "!has(args.rush)" },
]

[[upstreams.NAME.recipes]]
name = "NAME"
request = "POST /orders"
allowed_query = ["version"]
forbidden_headers = ["On-Behalf-Of"]
when = "!has(args.gift) || args.gift == 'no' || int(args.gift) == 0"
hold = "has(args.tip) ? sum([money(args.total, 'USD'), money(args.tip, 'USD')]) : money(args.total, 'USD')"
key = "reference"
key_header = "Idempotency-Key"
"""  # noqa: E501


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    with (shop := Shop()).running():
        config = "".join(CONFIG.replace("NAME", it) for it in ("json", "form"))
        gateway = Gateway(config.replace("URL", shop.url), tmp_path_factory.mktemp("ways")).start()
        yield shop, gateway
        gateway.kill()


@pytest.fixture
def send(setting):
    """Sends a request with nothing tidied. Gives the status, the words, and what the shop got."""
    shop, gateway = setting

    def send(target, body=ORDER, headers=JSON, method="POST"):
        shop.requests.clear()
        connection = http.client.HTTPConnection("127.0.0.1", gateway.port)
        connection.putrequest(method, target, skip_accept_encoding=True)
        body = body.encode() if isinstance(body, str) else body
        pairs = list(headers.items() if isinstance(headers, dict) else headers)
        if all(name != "Transfer-Encoding" for name, _ in pairs):
            pairs.append(("Content-Length", len(body)))
        for name, value in pairs:
            connection.putheader(name, value)
        connection.endheaders(body)
        response = connection.getresponse()
        answer = json.loads(response.read())
        connection.close()
        words = answer["error"]["message"] if response.status >= 400 and not shop.requests else ""
        return response.status, words, list(shop.requests)

    return send


def assert_refused(outcome, words):
    status, said, heard = outcome
    assert (status >= 400, heard) == (True, [])
    assert words in said


def test_the_plain_requests_go_through(send):
    assert send("/json/orders?version=2", '{"total": 2, "tip": 1}')[0] == 201
    assert send("/form/orders", "total=3&gift=no", FORM)[0] == 201
    assert send("/json/quotes")[0] == send("/json/orders/7/notes")[0] == 200


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"total": 1, "total": 900}', "given twice"),
        ('{"total": 1, "tot\\u0061l": 900}', "given twice"),
        ('{"total": 1, "Total": 900}', "could be read as one"),
        ('{"total": 1, "items": [{"sku": 1, "\u017f\u212au": 2}]}', "could be read as one"),
        ('{"total": 1, "unit_price": 1, "unitPrice": 900}', "could be read as one"),
        ('{"total": 1, "total\\u0000": 900}', "could be read as one"),
        ('{"total": 1, "TIP": 900}', 'must be spelled "tip"'),
        ('{"total": 1, "Reference": "mine"}', 'must be spelled "reference"'),
        ('{"total": 1, "x\\ud800": 1}', "not JSON"),
        ('{"total": 1} {"total": 900}', "not JSON"),
        ('{"total": 1 /*, "total": 900 */}', "not JSON"),
        ('\ufeff{"total": 1}', "not JSON"),
        ('{"total": NaN}', "not JSON"),
        (ORDER.encode("utf-16"), "not JSON"),
        ('{"total": 1, "a": ' + "[" * 100 + "]" * 100 + "}", "64 levels"),
        ('[{"total": 1}, {"total": 900}]', "cannot judge"),
        ('{"total": 1, "gift": "perhaps"}', "cannot judge"),
        ('{"total": 1, "_method": "DELETE"}', "overrides its method"),
        ('{"total": 1, "holdback_again": "made up"}', "goes in the header"),
        ('{"total": -5}', "negative"),
        ('{"total": "1,250"}', "plain digits"),
        ('{"total": "0x10"}', "plain digits"),
        ('{"total": [1, 900]}', "not a number"),
        ('{"total": 1.001}', "2 decimals"),
        ('{"total": 1.0000000000000000001}', "2 decimals"),
        ('{"total": 1e400}', "too many digits"),
        ("{}", '"total" is missing'),
    ],
)
def test_json_with_two_readings_or_no_amount(send, body, words):
    assert_refused(send("/json/orders", body), words)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("total=1&total=900", "given twice"),
        ("total=1&t%6Ftal=900", "given twice"),
        ("total=1&total[]=900", "given twice"),
        ("total=1&total[x]=900", "given twice"),
        ("total=1&TOTAL=900", "could be read as one"),
        ("total=1&+total=900", "could be read as one"),
        ("total=1&unit_price=1&unit.price=900", "could be read as one"),
        ("total=1&[total]=900", "no one reading"),
        ("total=1&total]=900", "no one reading"),
        ("total=1&total[=900", "no one reading"),
        ("total=1&items[][price]=900", "no one reading"),
        ("total=1&%u0074otal=900", "begins no escape"),
        ("total=1&note=%ff", "not UTF-8"),
        ("total=1&_method=DELETE", "overrides its method"),
        ("total=1" + "".join(f"&a{n}=" for n in range(999)), "more than 999 fields"),
    ],
)
def test_a_form_with_two_readings(send, body, words):
    assert_refused(send("/form/orders", body, FORM), words)


def test_a_semicolon_in_a_form_separates_nothing(send):
    _, _, [sent] = send("/form/orders", "total=4&note=a;total=900", FORM)
    assert sent.body.startswith(b"total=4&note=a%3Btotal%3D900&")


@pytest.mark.parametrize(
    ("body", "headers", "words"),
    [
        (gzip.compress(ORDER.encode()), JSON | {"Content-Encoding": "gzip"}, "compressed"),
        (b"1\r\nx\r\n0\r\n\r\n", JSON | {"Transfer-Encoding": "gzip, chunked"}, "transfer coding"),
        (ORDER, {"Content-Type": "application/json; charset=utf-7"}, "UTF-8"),
        (ORDER, [*JSON.items(), *FORM.items()], "one Content-Type"),
        ('{"total":900,"x":"&total=1&"}', FORM, "must be application/json"),
        (ORDER, {"Content-Type": "text/plain"}, "must be application/json"),
        (ORDER, {}, "must be application/json"),
        (ORDER, JSON | {"On_Behalf_Of": "acct_2"}, "may not have the header"),
        (ORDER, JSON | {"Idempotency-Key": "a", "Idempotency_Key": "b"}, "given twice"),
    ],
)
def test_encodings_and_headers(send, body, headers, words):
    assert_refused(send("/json/orders", body, headers), words)


@pytest.mark.parametrize(
    ("method", "target", "headers"),
    [
        ("GET", "/json/orders", {"X-HTTP-Method-Override": "POST"}),
        ("GET", "/json/orders", {"X_HTTP_METHOD_OVERRIDE": "POST"}),
        ("GET", "/json/orders", {"X-HTTP-Method": "POST"}),
        ("GET", "/json/orders", {"X-Method-Override": "POST"}),
        ("GET", "/json/orders?_method=POST", {}),
        ("GET", "/json/orders?%5FMETHOD=POST", {}),
        ("GET", "/json/orders?a=1;_method=POST", {}),
        ("GET", "/json/orders?$httpMethod=POST", {}),
        ("POST", "/json/quotes", {"X-Original-URL": "/orders"}),
        ("POST", "/json/quotes", {"X-Rewrite-URL": "/orders"}),
    ],
)
def test_overrides_of_the_method_or_the_path(send, method, target, headers):
    assert_refused(send(target, ORDER, JSON | headers, method), "overrides")


def test_an_override_in_the_body_of_a_call_that_passes(send):
    part = '--b\r\nContent-Disposition: form-data; name="_method"\r\n\r\nPUT\r\n--b--\r\n'
    multipart = {"Content-Type": "multipart/form-data; boundary=b"}
    assert_refused(send("/json/quotes", part, multipart), "overrides")
    assert_refused(send("/json/quotes", "a=1;_method=PUT", {}), "overrides")
    assert send("/json/quotes", part.replace("_method", "payment_method"), multipart)[0] == 200


@pytest.mark.parametrize(
    "path",
    [
        "/Orders",
        "/orders/",
        "/orders.json",
        "/orders.",
        "//orders",
        "/./orders",
        "/quotes/../orders",
        "/quotes/%2e%2E/orders",
        "/quotes%2F..%2Forders",
        "/quotes\\..\\orders",
        "/quotes/..;/orders",
        "/orders;x=1",
        "/orders%20",
        "/orders%00",
        "/orders%3F",
        "/%256Frders",
        "/%c0%aforders",
        "/orders?total=900",
        "/orders?version=1&version=2",
        "/orders/7/notes?rush=1",
    ],
)
def test_odd_paths_and_queries(send, path):
    assert_refused(send(f"/json{path}"), "")


def test_an_escaped_letter_is_the_same_path(send):
    assert send("/json/orders", '{"total": 5}')[0] == 201
    assert_refused(send("/json/%6Frders", '{"total": 5}'), "The earlier order stands")


@pytest.mark.parametrize(
    ("method", "path", "body", "words"),
    [
        ("PUT", "/orders", ORDER, "no recipe guards it"),
        ("DELETE", "/orders/7", "", "no recipe guards it"),
        ("post", "/orders", ORDER, "no recipe guards it"),
        ("TRACE", "/orders", "", "no recipe guards it"),
        ("POST", "/orders/7/notes", '{"rush": true}', "no recipe guards it"),
        ("POST", "/orders/7/notes", '{"Rush": true}', "must be spelled"),
        ("POST", "/orders/7/notes", "rush", "not JSON"),
    ],
)
def test_a_write_that_matches_nothing(send, method, path, body, words):
    assert_refused(send(f"/json{path}", body, JSON, method), words)


ONE_PATH = """
budgets.agents.limit = "500.00 USD"

[upstreams.shop]
http = "URL"
budget = "agents"
pass = [{ request = "POST /api", when = "args.action == 'get'" }]

[[upstreams.shop.recipes]]
name = "order"
request = "POST /api"
when = "args.action == 'buy'"
hold = "money(args.total, 'USD')"
undo = [{ request = "POST /api", args = "{'action': 'cancel', 'id': order.id, 'whole': true}" }]
verify = { request = "POST /api", args = "{'action': 'get', 'id': order.id}", undone = "!result.stands" }
"""  # noqa: E501


def test_only_a_call_with_the_undos_own_constants_is_taken_for_the_undo(start_gateway):
    def answer(_):
        actions = [it.args["action"] for it in api.requests]
        return 200, {"id": "order-1", "stands": "cancel" not in actions}

    def call(action, **args):
        return gateway.request("POST", "/shop/api", json={"action": action, "id": "order-1"} | args)

    with (api := Server(answer)).running():
        gateway = start_gateway(ONE_PATH.replace("URL", api.url))
        call("buy", total=10)
        assert call("get").json()["stands"]
        assert code(call("buy", total=9000)) == "over_budget"
        assert code(call("upgrade", whole=True)) == code(call("cancel", whole=False)) == "no_recipe"
        assert [it.args["action"] for it in api.requests] == ["buy", "get"]

        assert call("cancel", whole=True, reason="not needed").status_code == 200
        until(lambda: gateway.budget("agents")["available"] == 50000, "the credit")
