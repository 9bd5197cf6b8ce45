"""Pins what users may rely on. A line of surface.txt is never changed or removed."""

import argparse
import importlib
import inspect
import pkgutil
import re
from importlib import metadata
from pathlib import Path

from cli_support import run

import holdback
from holdback._cli import parser
from holdback._gate.recipe import StepDecorators
from holdback._gate.supplier import Rules

PINNED = Path(__file__).with_name("surface.txt")
# Users are handed these, and never make one.
HANDLES = (
    "Delegation",
    "Effect",
    "GuardedFunction",
    "Onward",
    "Order",
    "Return",
    "Supplier",
    "Work",
)
DUNDERS = ("__call__", "__aenter__", "__aexit__")


def public_modules(package):
    yield package
    for found in pkgutil.iter_modules(package.__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{package.__name__}.{found.name}")
            yield from public_modules(module) if found.ispkg else [module]


def names_in(module):
    if hasattr(module, "__all__"):
        return module.__all__
    own = [name for name, it in vars(module).items() if inspect.getmodule(it) is module]
    return [name for name in [*own, *inspect.get_annotations(module)] if name[0] != "_"]


def parameters(name, function):
    """A line for each, so that one more with a default changes no line."""
    found = [it for it in inspect.signature(function).parameters.values() if it.name != "self"]
    required = [it.name for it in found if it.default is it.empty and it.kind != it.VAR_KEYWORD]
    yield f"{name}({', '.join(required)})"
    for place, it in enumerate(found):
        default = "" if it.default is it.empty else f"={it.default!r}"
        way = it.kind.description + ("" if it.kind >= it.KEYWORD_ONLY else f" {place}")
        yield f"{name} takes {it.name}{default}, {way}"


def members(name, kind):
    if issubclass(kind, dict):
        yield from (f"{name} has {key}" for key in kind.__optional_keys__)
        return
    if issubclass(kind, Exception):
        yield f"{name} is a {', '.join(base.__name__ for base in kind.__bases__)}"
    if "code" in vars(kind):
        yield f"{name} has the code {kind.code}"
    is_made = issubclass(kind, tuple) or "__init__" in vars(kind)
    if is_made and kind.__name__ not in HANDLES and not getattr(kind, "_is_protocol", False):
        yield from parameters(name, kind)
    assigned = re.findall(r"self\.([a-z]\w*)(?:: [^=\n]+)? = ", inspect.getsource(kind))
    inherited = vars(StepDecorators) if issubclass(kind, StepDecorators) else {}
    for member in {*vars(kind), *inherited, *inspect.get_annotations(kind), *assigned}:
        if member[0] != "_" or member in DUNDERS:
            value = getattr(kind, member, None)
            if inspect.isfunction(value) or inspect.ismethod(value):
                yield from described(f"{name}.{member}", value)
            else:
                yield f"{name}.{member}"


def described(name, value):
    yield f"{name} is async" if inspect.iscoroutinefunction(value) else name
    if inspect.isclass(value):
        yield from members(name, value)
    elif inspect.isroutine(value):
        yield from parameters(name, value)


def flags(name, command):
    for place, action in enumerate(command._get_positional_actions()):
        if isinstance(action, argparse._SubParsersAction):
            for word, subcommand in action.choices.items():
                yield from flags(f"{name} {word}", subcommand)
        else:
            yield f"{name} {place}: {action.metavar or '|'.join(action.choices)}"
    for action in command._get_optional_actions():
        if action.dest != "help":
            required = ", required" if action.required else ""
            yield from (f"{name} {flag}{required}" for flag in action.option_strings)


def surface():
    for module in public_modules(holdback):
        for name in names_in(module):
            yield from described(f"{module.__name__}.{name}", getattr(module, name))
    yield from members("holdback.Gate.connect", Rules)
    yield from flags("$ holdback", parser.build())
    yield from (f"holdback[{it}]" for it in metadata.metadata("holdback").get_all("Provides-Extra"))


def test_nothing_that_was_released_has_changed():
    assert sorted(set(PINNED.read_text().splitlines()) - set(surface())) == []


def test_nothing_is_public_by_accident():
    """Add these lines to surface.txt, or make the names private."""
    assert sorted(set(surface()) - set(PINNED.read_text().splitlines())) == []


def test_the_command_tells_its_version():
    assert run("--version").out == f"holdback {metadata.version('holdback')}\n"
