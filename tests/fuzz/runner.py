# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs each fuzzer from its seeds, and measures how much of the unwinder they reach."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

from harness import ROOT, print_table
from vmlib.userland import make

SOURCES = Path(__file__).parent
NAMES = sorted(path.stem.removeprefix("fuzz_") for path in SOURCES.glob("fuzz_*.c"))
WORK = ROOT / "build/fuzz"
# These need no library, and together call all of the unwinder.
UNWINDER_FUZZERS = ["unwind", "interp_walk", "upload"]
LEAST_COVERAGE = 95


def prepare(names: list[str], seeds: Path) -> None:
    make(ROOT / "build", *(f"build/fuzz/fuzz_{name}" for name in names))
    for path in sorted(SOURCES.glob("*_seeds.py")):
        importlib.import_module(f"fuzz.{path.stem}").write_seeds(seeds)


def fuzz(name: str, seeds: Path, corpus: Path, *flags: str) -> tuple[bool, str]:
    """Whether it found nothing, and its output. New inputs go to `corpus`."""
    corpus.mkdir(parents=True, exist_ok=True)
    command = [WORK / f"fuzz_{name}", "-timeout=120", "-print_final_stats=1", *flags]
    command += [f"-artifact_prefix={WORK}/{name}-", corpus, seeds / name]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    return not done.returncode, done.stderr


def unwinder_coverage(folders: list[Path]) -> dict[str, dict[str, int]]:
    """The lines of each file that the inputs in FOLDER/NAME run, with a total."""
    shared = [*ROOT.glob("kmod/unwind/*.c"), ROOT / "tests/support/model.c"]
    flags = ["-w", "-D_GNU_SOURCE", "-fprofile-instr-generate", "-fcoverage-mapping"]
    flags += [f"-I{ROOT}/{name}" for name in ("kmod", "include", "user", "tests")]
    out = WORK / "coverage"
    out.mkdir(exist_ok=True)

    def run(*command: object, **options: object) -> str:
        return subprocess.run(
            command, cwd=out, check=True, capture_output=True, text=True, **options
        ).stdout

    run("clang", *flags, "-c", *shared, ROOT / "user/util/memory.c")
    objects = [f"{path.stem}.o" for path in shared] + ["memory.o"]
    for name in UNWINDER_FUZZERS:
        source = SOURCES / f"fuzz_{name}.c"
        run("clang", *flags, "-fsanitize=fuzzer", source, *objects, "-o", name)
        env = os.environ | {"LLVM_PROFILE_FILE": f"{name}.raw"}
        inputs = [folder / name for folder in folders if (folder / name).exists()]
        run(f"./{name}", "-runs=0", *inputs, env=env)
    run("llvm-profdata", "merge", "-o", "all", *(f"{n}.raw" for n in UNWINDER_FUZZERS))
    programs = [f"-object={name}" for name in UNWINDER_FUZZERS[1:]]
    report = run(
        *("llvm-cov", "export", "-summary-only", "-instr-profile=all", *programs),
        *(UNWINDER_FUZZERS[0], ROOT / "kmod/unwind"),
    )
    data = json.loads(report)["data"][0]
    files = {Path(f["filename"]).name: f["summary"]["lines"] for f in data["files"]}
    return files | {"total": data["totals"]["lines"]}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/fuzz", description=__doc__)
    parser.add_argument("--seconds", type=int, default=1200, help="for each (1200)")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such fuzzer: {', '.join(sorted(unknown))}")
    names, seeds, corpora = options.names or NAMES, WORK / "seeds", WORK / "corpus"

    prepare(names, seeds)
    status = 0
    for name in names if options.seconds else []:
        time = f"-max_total_time={options.seconds}"
        clean, output = fuzz(name, seeds, corpora / name, time)
        done = [line for line in output.splitlines() if line.startswith("Done ")]
        print(f"{name}: {done[0] if clean else output[-6000:]}", flush=True)
        status |= not clean
    if set(UNWINDER_FUZZERS) <= set(names):
        lines = unwinder_coverage([seeds, corpora])
        rows = [[name, n["count"], f"{n['percent']:.1f}%"] for name, n in lines.items()]
        print_table("Lines of kmod/unwind", ["File", "Lines", "Run"], rows)
        status |= lines["total"]["percent"] < LEAST_COVERAGE
    return status


if __name__ == "__main__":
    sys.exit(main())
