"""Prints the licences of the crates that are linked into the gateway, and so into the component.

    python scripts/dist/notices.py > out/dist/THIRD-PARTY.txt

It needs `cargo` on the PATH. Many crates have the same text, which is printed once.
"""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
NOTICE = re.compile(r"(un)?licen[sc]e|copying|copyright|notice", re.IGNORECASE)


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, text=True)


def linked_crates() -> list[Any]:
    tree = cargo("tree", "-p", "holdback-gateway", "-e", "normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", "--filter-platform=host-tuple"))
    others = (it for it in metadata["packages"] if it["source"])
    return [it for it in others if (it["name"], f"v{it['version']}") in linked]


def notices_of(crate: Any) -> list[str]:
    """Those of the C libraries that it bundles are further down its tree."""
    files = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
    notices = [it for it in files if it.is_file() and NOTICE.match(it.name) and it.suffix != ".rs"]
    texts = [it.read_text(encoding="utf-8", errors="replace").strip() for it in notices]
    return texts or [f"Its package has no licence file. See {crate['repository']}"]


def main() -> None:
    users = defaultdict(set)
    for crate in linked_crates():
        for text in notices_of(crate):
            users[text].add(f"{crate['name']} {crate['version']} ({crate['license']})")
    for text, crates in users.items():
        print("=" * 80, *sorted(crates), "-" * 80, text, "", sep="\n")


if __name__ == "__main__":
    main()
