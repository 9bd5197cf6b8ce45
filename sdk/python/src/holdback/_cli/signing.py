"""Who gives a command, and the key that they sign with."""

import getpass
from argparse import Namespace
from typing import Any

from holdback._errors import InvalidInput
from holdback._json import compact
from holdback._keys import SigningKey


def who(args: Namespace) -> str | None:
    """For the journal. A container's user may have no name."""
    try:
        return str(args.by or getpass.getuser())
    except (KeyError, OSError):
        return None


def accountable(args: Namespace) -> str:
    if (by := who(args)) is None:
        raise InvalidInput("there is no login name here: say who you are with --by")
    return by


def signed(args: Namespace) -> dict[str, Any]:
    """The arguments of a command that the engine has the host sign."""
    key = SigningKey.load(args.key)
    return {"by": accountable(args), "key": compact(key.public_jwk), "signer": key}
