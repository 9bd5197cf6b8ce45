"""`holdback keygen`: a private JWK, and its public JWKS beside it."""

import json
import os
from argparse import Namespace

from holdback._cli.output import FINE, fields, print_json, say
from holdback._errors import InvalidInput
from holdback._keys import SigningKey


def keygen(args: Namespace) -> int:
    private = args.file
    public = os.path.splitext(private)[0] + ".jwks"
    if public == private:
        raise InvalidInput(f"name the private key {private[:-1]}: {public} is for its public half")
    key = SigningKey.generate(args.alg, kid=args.kid)
    try:
        key.save(private)
        try:
            with open(public, "x", encoding="utf-8") as file:
                file.write(json.dumps({"keys": [key.public_jwk]}, indent=2) + "\n")
        except OSError:
            os.remove(private)
            raise
    except FileExistsError as error:
        raise InvalidInput(f"{error.filename} exists, and a key is never overwritten") from None
    except OSError as error:
        raise InvalidInput(f"cannot write {error.filename or public}: {error.strerror}") from None

    made = {"kid": key.public_jwk["kid"], "private": private, "public": public}
    if args.json:
        print_json(made)
    else:
        say(f"Made an {args.alg} key. Keep the private file secret, and pin the public one.")
        fields(made.items())
    return FINE
