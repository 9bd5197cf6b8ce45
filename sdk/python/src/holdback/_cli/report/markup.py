"""HTML in which a plain string is always text: only `tag` makes markup."""

import html
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import TypeAlias

from holdback._cli.output import harmless

_VOID = frozenset({"meta"})
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Markup(str):
    """Already escaped."""


Content: TypeAlias = str | int | Iterable["Content"] | None


def tag(element: str, /, *content: Content, **attributes: str | float | None) -> Markup:
    """In an attribute's name, `class_` is "class" and `aria_label` is "aria-label"."""
    spelled = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{html.escape(harmless(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    rest = "" if element in _VOID else f"{_render(content)}</{element}>"
    return Markup(f"<{element}{spelled}>{rest}")


def _render(content: Content) -> str:
    if content is None or isinstance(content, Markup):
        return content or ""
    if isinstance(content, int):
        return f"{content:,}"
    if isinstance(content, str):
        return html.escape(harmless(content))
    return "".join(map(_render, content))


def page(title: str, about: str, *body: Content) -> str:
    style = resources.files("holdback._cli.report").joinpath("style.css").read_text("utf-8")
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"Holdback: {title}"),
        tag("style", Markup(style)),
    )
    header = tag("header", tag("p", "Holdback", class_="brand"), tag("h1", title), note(about))
    document = tag("html", tag("head", head), tag("body", tag("main", header, body)), lang="en")
    return f"<!doctype html>\n{document}\n"


def section(title: str, about: str | None, *content: Content) -> Markup:
    return tag("section", tag("h2", title), about and note(about), content)


def note(text: Content) -> Markup:
    return tag("p", text, class_="note")


def table(heads: Sequence[Content], rows: Iterable[Content], groups: Sequence[str] = ()) -> Markup:
    """Each row is a `tr`. `groups` head equal runs of the columns after the first."""
    above = columns = None
    if groups:
        span = (len(heads) - 1) // len(groups)
        above = tag("tr", tag("td"), (head(name, span=span) for name in groups))
        columns = [tag("colgroup"), *(tag("colgroup", span=span) for _ in groups)]
    top = tag("thead", above, tag("tr", heads))
    return tag("div", tag("table", columns, top, tag("tbody", rows)), class_="scroll")


def text_head(*content: Content) -> Markup:
    return tag("th", content, scope="col", class_="text")


def head(*content: Content, span: int | None = None) -> Markup:
    return tag("th", content, scope="col", colspan=span, class_="group" if span else None)


def text_cell(*content: Content) -> Markup:
    return tag("td", content, class_="text")


def cell(*content: Content, tone: str | None = None) -> Markup:
    return tag("td", content, class_=tone)


def blank() -> Markup:
    return cell("\N{EN DASH}", tone="faint")


def small(*content: Content, tone: str | None = None) -> Markup:
    return tag("small", content, class_=tone)


def tile(label: str, figure: Content, about: Content = None, tone: str = "") -> Markup:
    return tag("div", tag("span", label), tag("b", figure), small(about), class_=f"tile {tone}")


def tiles(content: Content) -> Markup:
    return tag("div", content, class_="tiles")
