"""Private keys, which never enter the component, and the public keys that do."""

import base64
import inspect
import json
import os
from collections.abc import Awaitable, Mapping
from typing import Any, Literal, Protocol, Self, TypeAlias

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils

from holdback._errors import InvalidInput
from holdback._files import read_file
from holdback._json import compact
from holdback.core import evidence

KeySource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""A JWK or JWKS: a file's path, its JSON text, or the parsed object."""

_PrivateKey: TypeAlias = ed25519.Ed25519PrivateKey | ec.EllipticCurvePrivateKey


class Signer(Protocol):
    """Signs receipts or rulings. Implement it to keep the key in a KMS."""

    @property
    def public_jwk(self) -> Mapping[str, Any]:
        """An Ed25519 or P-256 public key."""

    def sign(self, data: bytes, /) -> bytes | Awaitable[bytes]:
        """The signature of `data`. For ES256 it may be raw or DER."""


class SigningKey:
    """A private key in this process's memory. Make one with `generate` or `load`."""

    def __init__(self, key: _PrivateKey, kid: str | None = None) -> None:
        self._key = key
        members = _public_members(key) | ({} if kid is None else {"kid": kid})
        self._public: dict[str, Any] = evidence.public_keys(members)["keys"][0]

    @classmethod
    def generate(
        cls, algorithm: Literal["Ed25519", "EdDSA", "ES256"] = "Ed25519", *, kid: str | None = None
    ) -> Self:
        """A new key. Its `kid` is its thumbprint by default."""
        if algorithm == "ES256":
            return cls(ec.generate_private_key(ec.SECP256R1()), kid)
        if algorithm in ("Ed25519", "EdDSA"):
            return cls(ed25519.Ed25519PrivateKey.generate(), kid)
        raise InvalidInput(f"the algorithm is Ed25519 or ES256, not {algorithm!r}")

    @classmethod
    def load(cls, source: KeySource) -> Self:
        """Reads a private JWK, or a JWKS of just one."""
        text = _read(source)
        public, *others = evidence.public_keys(text)["keys"] or [None]
        if public is None or others:
            raise InvalidInput("a signing key is one private JWK, not a set of keys")
        document = json.loads(text)
        secrets = [jwk.get("d") for jwk in document.get("keys", [document])]
        if len(secrets) != 1 or not isinstance(secrets[0], str):
            raise InvalidInput('this is a public key: signing needs one private JWK, with its "d"')
        try:
            loaded = cls(_private_key(public["crv"], secrets[0]), public["kid"])
        except ValueError:
            raise InvalidInput(f'the JWK\'s "d" is no {public["crv"]} private key') from None
        if any(loaded._public.get(member) != public.get(member) for member in ("x", "y")):
            raise InvalidInput("the JWK's private and public halves do not belong together")
        return loaded

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the private JWK to a new file that only its owner can read."""
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(json.dumps(self.private_jwk, indent=2) + "\n")

    @property
    def public_jwk(self) -> dict[str, Any]:
        return dict(self._public)

    @property
    def private_jwk(self) -> dict[str, Any]:
        if isinstance(self._key, ed25519.Ed25519PrivateKey):
            secret = self._key.private_bytes_raw()
        else:
            secret = self._key.private_numbers().private_value.to_bytes(32)
        return self._public | {"d": base64url(secret)}

    def sign(self, data: bytes, /) -> bytes:
        if isinstance(self._key, ed25519.Ed25519PrivateKey):
            return self._key.sign(data)
        r, s = utils.decode_dss_signature(self._key.sign(data, ec.ECDSA(hashes.SHA256())))
        return r.to_bytes(32) + s.to_bytes(32)

    def __repr__(self) -> str:
        return f"<SigningKey {self._public['crv']} kid={self._public['kid']!r}>"


def load_jwks(source: KeySource | Signer) -> dict[str, Any]:
    """The public JWKS of a JWK, a JWKS or a signer."""
    if not isinstance(source, str | os.PathLike | Mapping):
        source = source.public_jwk
    return evidence.public_keys(_read(source))


def jwks_text(source: KeySource | Signer | None) -> str | None:
    return None if source is None else compact(load_jwks(source))


async def sign(signer: Signer, signing_input: str) -> str:
    """The signature of what the component drafted, in base64url."""
    signature = signer.sign(signing_input.encode())
    return base64url(await signature if inspect.isawaitable(signature) else signature)


def _read(source: KeySource) -> str:
    if isinstance(source, Mapping):
        return compact(dict(source))
    if isinstance(source, str) and (text := source.lstrip("\ufeff \t\r\n")).startswith(("{", "[")):
        return text
    if isinstance(source, str) and source.lstrip().startswith("-----"):
        raise InvalidInput("keys are read as a JWK or JWKS, not as PEM")
    # What was taken for a path may be a mangled private key.
    path = os.fspath(source)
    return read_file(path, "the key file" if '"' in path else f"the key file {path}")


def _private_key(curve: str, d: str) -> _PrivateKey:
    secret = base64.urlsafe_b64decode(d + "==")
    if curve == "Ed25519":
        return ed25519.Ed25519PrivateKey.from_private_bytes(secret)
    return ec.derive_private_key(int.from_bytes(secret), ec.SECP256R1())


def _public_members(key: _PrivateKey) -> dict[str, str]:
    if isinstance(key, ed25519.Ed25519PrivateKey):
        x = base64url(key.public_key().public_bytes_raw())
        return {"kty": "OKP", "crv": "Ed25519", "x": x}
    point = key.public_key().public_numbers()
    x, y = base64url(point.x.to_bytes(32)), base64url(point.y.to_bytes(32))
    return {"kty": "EC", "crv": "P-256", "x": x, "y": y}


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
