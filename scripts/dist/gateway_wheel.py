# /// script
# requires-python = ">=3.11"
# dependencies = ["auditwheel==6.8.2", "patchelf==0.19.3.0", "wheel==0.48.0"]
# ///
"""Wraps the gateway's binary in a wheel, so that `uvx` or `pipx` can run it with no Rust.

    uv run scripts/dist/gateway_wheel.py target/release/holdback-gateway out/dist

It takes a binary that is already built, where maturin would run cargo and move the binary aside,
under the suites that are running it. auditwheel reads which C library the binary needs, and tags
the wheel so that no older system installs it.
"""

import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
CRATE = tomllib.loads((ROOT / "gateway/Cargo.toml").read_text())["package"]
METADATA = f"""\
Metadata-Version: 2.4
Name: {CRATE["name"]}
Version: {CRATE["version"]}
Summary: {CRATE["description"]}
License-Expression: {CRATE["license"]}
License-File: LICENSE
License-File: THIRD-PARTY.txt
Description-Content-Type: text/markdown

{(ROOT / "gateway/README.md").read_text()}"""
WHEEL = f"""\
Wheel-Version: 1.0
Generator: holdback
Root-Is-Purelib: false
Tag: py3-none-linux_{platform.machine()}
"""


def lay_out(binary: Path, notices: Path, tree: Path) -> None:
    stem = f"holdback_gateway-{CRATE['version']}"
    scripts, info = tree / f"{stem}.data/scripts", tree / f"{stem}.dist-info"
    scripts.mkdir(parents=True)
    shutil.copy(binary, scripts / "holdback-gateway")
    (info / "licenses").mkdir(parents=True)
    shutil.copy(ROOT / "LICENSE", info / "licenses")
    shutil.copy(notices, info / "licenses")
    (info / "METADATA").write_text(METADATA)
    (info / "WHEEL").write_text(WHEEL)


def main(binary: Path, dist: Path) -> None:
    if sys.platform != "linux":
        sys.exit("The gateway's wheel is made only on Linux. Elsewhere, use `cargo install`.")
    with tempfile.TemporaryDirectory() as temporary:
        tree = Path(temporary, "tree")
        lay_out(binary, dist / "THIRD-PARTY.txt", tree)
        subprocess.run(["wheel", "pack", tree, "--dest-dir", temporary], check=True)
        [untagged] = Path(temporary).glob("*.whl")
        subprocess.run(["auditwheel", "repair", untagged, "--wheel-dir", dist], check=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
