# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the project's packages as a user does."""

import os
import re
from pathlib import Path

from vmlib.host import JOBS, ROOT, run
from vmlib.userland import CCACHE_LINKS

VERSION = (ROOT / "VERSION").read_text().strip()
BUILD_ENV = {"PATH": f"{CCACHE_LINKS}:{os.environ['PATH']}", "MAKEFLAGS": ""}


def make(*args: object, tree: Path = ROOT) -> str:
    return run("make", "-s", JOBS, *map(str, args), cwd=tree, env=BUILD_ENV)


def unpack_tarball(folder: Path) -> Path:
    """The tree that `make dist` gives."""
    run("tar", "-xf", make("dist", f"BUILD={folder}").strip(), "-C", folder)
    return folder / f"ehprof-{VERSION}"


def build_packages(*args: object, tree: Path = ROOT, **env: str) -> list[Path]:
    """Run scripts/package/build, and return its packages but the debug symbols."""
    command = [tree / "scripts/package/build", *map(str, args)]
    paths = run(*command, env={**BUILD_ENV, **env}).splitlines()
    paths.sort()
    return [Path(path) for path in paths if not re.search("-(dbgsym|debug)", path)]


def files_under(root: Path) -> set[str]:
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}
