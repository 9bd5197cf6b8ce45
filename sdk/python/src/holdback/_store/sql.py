"""Reads the SQL files that every SDK shares."""

import functools
import re
from importlib import resources
from typing import get_args

from holdback.store import Dialect

_FILES = resources.files("holdback") / "_generated"
_COMMENT = re.compile(r"^\s*--.*$", re.MULTILINE)


@functools.cache
def queries(dialect: Dialect) -> dict[str, tuple[str, bool]]:
    """Each named statement's text, and whether it is a guard."""
    others = {f"{other}.sql" for other in get_args(Dialect) if other != dialect}
    found = {}
    for file in _FILES.iterdir():
        if file.name.endswith(".sql") and file.name not in others:
            for block in file.read_text("utf-8").split("\n-- name:")[1:]:
                name, _, body = block.partition("\n")
                found[name.strip()] = (_COMMENT.sub("", body).strip(), "No row" in body)
    return found


def schema() -> tuple[int, list[str]]:
    """The schema's version, and the statements that create it."""
    text = (_FILES / "schema.sql").read_text("utf-8")
    [version] = re.findall(r"^-- version: (\d+)", text, re.MULTILINE)
    statements = (statement.strip() for statement in _COMMENT.sub("", text).split(";"))
    return int(version), [statement for statement in statements if statement]
