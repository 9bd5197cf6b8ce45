"""Statements as people export them. No row matches here, so each is shown as it was read."""

from datetime import UTC, datetime

import pytest
from cli_support import run

from holdback._cli import reconcile

CLEAN = "Date,Reference,Amount\n2026-03-05,a,1250.00\n2026-03-17,b,-25.50\n"
READ = [("2026-03-05", "a", "1250"), ("2026-03-17", "b", "-25.5")]


@pytest.fixture(scope="module")
def statement(tmp_path_factory):
    directory = tmp_path_factory.mktemp("statements")
    assert run("budget", "q4", "1.00 USD", "--store", directory / "holds.db").code == 0

    def statement(text, *flags, encoding="utf-8"):
        (directory / "statement.csv").write_bytes(text.encode(encoding))
        where = (directory / "statement.csv", "--store", directory / "holds.db")
        return run("reconcile", *where, "--json", *flags)

    return statement


def rows(ran):
    def day(at):
        return at and f"{datetime.fromtimestamp(at / 1000, UTC):%Y-%m-%d}"

    assert ran.code == 1, ran.err
    return [(day(it["date"]), it["names"][0], it["amount"]) for it in ran.json["findings"]]


def refusal(ran):
    assert ran.code == 2, ran.out
    return ran.json["message"]


def column(heading, *cells):
    other = "Date" if heading == "Amount" else "Amount"
    fill = "2026-03-05" if heading == "Amount" else "1"
    return f"Ref,{other},{heading}\n" + "".join(f'a,{fill},"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        CLEAN.replace("\n", ",\n\n"),
        "\ufeff" + CLEAN.upper().replace(",A,", ",a,").replace(",B,", ",b,"),
        'sep=,\n"Acme" statement\nAccount ID,77,Total,1224.50\n\n' + CLEAN,
        CLEAN + ",Total,1224.50\nClosing balance,,9.99\nThank you for your order\n",
        CLEAN + ",,1224.50\n",
        CLEAN + "Total,,=SUM(C2:C3)\n",
        CLEAN.replace("\n2026-03-17", "\nSubtotal,,1250.00\nDate,Reference,Amount\n2026-03-17"),
        "Datum;Bestellnummer;Betrag (EUR)\n05.03.2026;a;1.250,00\n"
        "17.03.2026;b;25,50-\nSumme;;1.224,50",
        "createdAt, order_id, Net, Tax, Total\n"
        '3/5/26, ="a", 1, 2, "$1,250.00"\n3/17/26,\'b,1,2,($25.50)',
        "Due date,Posted,PO #,Debit,Credit,Balance\n"
        "x,5 Mar 2026,a,1250,,1\nx,17 Mar 2026,b,-,25.5,2",
        "Date,Type,Ref,Amount\n2026-03-05,Charge,a,1250\n2026-03-17,Credit note,b,25.50",
        'Date,Ref,"Amount\n(USD)",Size\n'
        '2026-03-05,a,1250,"two\nlines"\n2026-03-17,b,25.50 CR,19" rack',
    ],
)
def test_a_layout(statement, text):
    assert rows(statement(text)) == READ


def test_encodings(statement):
    text = CLEAN.replace("Reference", "Référence")
    assert rows(statement(text, encoding="utf-16")) == READ
    assert rows(statement(text.replace(",a,", ",u\u0308,")))[0][1] == "ü"
    assert "--encoding" in refusal(statement(text, encoding="cp1252"))
    assert rows(statement(text, "--encoding", "cp1252", encoding="cp1252")) == READ
    for name in ("nothing", "hex"):
        assert "no text encoding" in refusal(statement(text, "--encoding", name))


def test_amounts(statement):
    for cells in (
        {"1,250.5": "1250.5", "1,250": "1250", "12,50,000.00": "1250000", ".5": "0.5", "+7": "7"},
        {"(1.00)": "-1", "$(2.00)": "-2", "-$3": "-3", "\u22124": "-4", "5 CR": "-5", "6 DR": "6"},
        {"USD 1'250.00": "1250", "1 250.00 USD": "1250", "Fr. 8.50": "8.5", "0.125": "0.125"},
        {"1.250": "1250", "1\u202f250,5 €": "1250.5", "25,-": "25", "1.250.000": "1250000"},
        {"1.25000E+03": "1250", "-5.025e1": "-50.25", "1.2345E+01": "12.345", "5.0E-01": "0.5"},
    ):
        assert [it[2] for it in rows(statement(column("Amount", *cells)))] == [*cells.values()]
    for cell in (
        *("n/a", "1.25E+03", "1,2,3.00", "1.2.3", "(5", "-(5)", "5%", "###", "#DIV/0!"),
        *("9" * 17, "\uff11\uff12"),
    ):
        assert f'line 2: the amount "{cell}"' in refusal(statement(column("Amount", cell)))


def test_an_ambiguous_amount_names_its_line_and_the_option(statement):
    text = column("Amount", "7", "1,250")
    message = refusal(statement(text))
    assert message.startswith('line 3: the amount "1,250"')
    assert "--decimal" in message
    assert rows(statement(text, "--decimal", "point"))[1][2] == "1250"
    assert rows(statement(text, "--decimal", "comma"))[1][2] == "1.25"
    assert "line 3" in refusal(statement(column("Amount", "12.50", "1.250")))
    assert "line 3" in refusal(statement(column("Amount", "12.50", "12,50")))
    assert "line 2" in refusal(statement(column("Amount", "12.50"), "--decimal", "comma"))


def test_dates(statement):
    cells = (
        *("2026-03-05T23:10:00+02:00", "2026/3/5 9:00", "20260305", "46086", "1772712000"),
        *("5 March 2026", "Mar 5th, 2026 4:30 PM", "05-Mar-26", "Do., 5. März 2026"),
    )
    assert {it[0] for it in rows(statement(column("Date", *cells)))} == {"2026-03-05"}
    for cell in ("2026-02-30", "soon", "13/13/2026", "March 2026"):
        assert f'line 2: the date "{cell}"' in refusal(statement(column("Date", cell)))


def test_an_ambiguous_date_names_its_line_and_the_option(statement):
    text = column("Date", "04/04/2026", "03/05/2026")
    message = refusal(statement(text))
    assert message.startswith('line 3: the date "03/05/2026"')
    assert "--date-order" in message
    assert rows(statement(text, "--date-order", "dmy"))[1][0] == "2026-05-03"
    assert rows(statement(text, "--date-order", "mdy"))[1][0] == "2026-03-05"
    assert "--date-order" in refusal(statement(column("Date", "26-03-15")))
    assert "line 3" in refusal(statement(column("Date", "13/01/2026", "01/13/2026")))


def test_a_later_page_settles_an_earlier_row(statement, monkeypatch):
    monkeypatch.setattr(reconcile, "PAGE_ROWS", 1)
    text = "Date;Ref;Amount\n05/03/2026;a;1.250\n17/03/2026;b;-25,50\n"
    assert rows(statement(text)) == READ


def test_columns_that_need_an_option(statement):
    text = "When,Thing,Amount,Total\n2026-03-05,a,1,1250\n"
    assert '"Amount" or "Total". Give --amount-column' in refusal(statement(text))
    assert "--match-column" in refusal(statement(text, "--amount-column", "total"))
    assert 'no column "Sum"' in refusal(statement(text, "--amount-column", "Sum"))
    named = ("--amount-column", "total", "--match-column", "thing", "--date-column", "WHEN")
    assert rows(statement(text, *named)) == READ[:1]
    assert rows(statement(CLEAN, "--negate"))[0][2] == "-1250"


def test_rows_that_bill_nothing_are_named(statement):
    ran = statement(
        "Ref,Description,Status,Amount\na,Chairs,paid,10\na,Payment received,,-10\n"
        "b,Desks,Failed,5\nc,Lamps,,\nd,Payment refund,,-1\n"
    )
    assert [it[1:] for it in rows(ran)] == [("a", "10"), ("d", "-1")]
    assert [tuple(it.values()) for it in ran.json["left_out"]] == [
        *((3, "a payment of ours"), (4, "failed or void"), (5, "has no amount"))
    ]


def test_what_cannot_be_read_is_refused_whole(statement, monkeypatch):
    for text, cause in (
        ("", "no header"),
        ("a,12.50\nb,13.50\n", "no header"),
        (CLEAN + "2026-03-18,c,1,250.00\n", "line 4: it has 4 cells"),
        ("Ref,Amount,Size\na,1,250.00,\n", "line 2: it has 4 cells"),
        (CLEAN.replace(",a,", ',"a,'), "line 2 is not CSV"),
        (CLEAN + "\n" * 500_000, "limit of 500000 lines"),
    ):
        assert cause in refusal(statement(text))
    for flags, cause in (
        (("--from", "2026-03-01"), "together"),
        (("--from", "01/03/2026", "--to", "2026-03-31"), "--from takes a date"),
        (("--from", "2026-04-01", "--to", "2026-03-31"), "before"),
        (("--supplier", "nobody"), "no delegation went to"),
        (("--apply",), "--key"),
    ):
        assert cause in refusal(statement(CLEAN, *flags))
    monkeypatch.setattr(reconcile, "_MOST_BYTES", 10)
    assert "limit of 10 bytes" in refusal(statement(CLEAN))
