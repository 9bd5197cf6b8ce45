"""Packages the component: labelled, as a WIT package, and both of them in an OCI layout.

    python scripts/dist/component.py out/holdback.wasm out/dist

It needs `wasm-tools` and `oras` on the PATH. The layout follows the CNCF's Wasm OCI artifact:
https://tag-runtime.cncf.io/wgs/wasm/deliverables/wasm-oci-artifact/
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
CRATE = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]


def run(*command: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.check_output(command, cwd=cwd, text=True)


def label(built: Path, labelled: Path) -> None:
    fields = {name: CRATE[name] for name in ("name", "version", "description")}
    flags = [f"--{name}={value}" for name, value in fields.items()]
    run("wasm-tools", "metadata", "add", *flags, f"--licenses={CRATE['license']}", built, "-o", labelled)


def wit_of(wasm: Path) -> Any:
    return json.loads(run("wasm-tools", "component", "wit", "--json", wasm))


def full_name(wit: Any, item: Any) -> str:
    """Such as `holdback:core/gate@0.1.0`, for an interface or a world."""
    package, version = wit["packages"][item["package"]]["name"].split("@")
    return f"{package}/{item['name']}@{version}"


def world_of(component: Path) -> dict[str, list[str]]:
    wit = wit_of(component)
    [world] = wit["worlds"]
    return {
        side: [full_name(wit, wit["interfaces"][it["interface"]["id"]]) for it in world[side].values()]
        for side in ("exports", "imports")
    }


def contents_of(package: Path) -> dict[str, list[str]]:
    """A WIT package is a component that exports its interfaces and worlds, as types."""
    wit = wit_of(package)
    names = [full_name(wit, item) for item in wit["interfaces"] + wit["worlds"]]
    return {"exports": [name for name in names if name.startswith("holdback:")], "imports": []}


def add_to_layout(wasm: Path, names: dict[str, list[str]], reference: str) -> None:
    # With the commit's time, and not the clock's, one commit always gives the same digests.
    committed = datetime.fromtimestamp(int(run("git", "log", "-1", "--format=%ct")), UTC)
    created = committed.strftime("%Y-%m-%dT%H:%M:%SZ")
    config = {
        "created": created,
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [f"sha256:{hashlib.sha256(wasm.read_bytes()).hexdigest()}"],
        "component": names,
    }
    annotations = {
        "created": created,
        "description": CRATE["description"],
        "licenses": CRATE["license"],
        "version": CRATE["version"],
    }
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(config, file)
        file.flush()
        run(
            *("oras", "push", "--oci-layout", reference),
            f"--config={file.name}:application/vnd.wasm.config.v0+json",
            *(f"--annotation=org.opencontainers.image.{k}={v}" for k, v in annotations.items()),
            f"{wasm.name}:application/wasm",
            cwd=wasm.parent,
        )


def main(built: Path, dist: Path) -> None:
    component, package, layout = dist / "holdback.wasm", dist / "holdback-wit.wasm", dist / "oci"
    label(built, component)
    run("wasm-tools", "component", "wit", "--wasm", "wit", "-o", package)
    label(package, package)
    add_to_layout(component, world_of(component), f"{layout}:{CRATE['version']}")
    add_to_layout(package, contents_of(package), f"{layout}:wit-{CRATE['version']}")
    (layout / "ingest").rmdir()  # Where oras kept the blobs that it was still writing.


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
