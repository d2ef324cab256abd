# SPDX-License-Identifier: GPL-2.0-or-later
"""Rebuilds Duktape, a JavaScript engine, with clang and gcc from ehprof's profiles.

The profile is recorded in a guest, and the builds are timed on the host with other
data.
"""

import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Guest, Options, Reader, print_table

ENGINE = Path("/usr/share/duktape/duktape.c")
SCRIPT = (ROOT / "tests/workloads/pgo_script.js").read_text()
TRAINING = f"var SEED = 1, ROUNDS = 10;{SCRIPT}"
TRIAL = f"var SEED = 7, ROUNDS = 10;{SCRIPT}"
RUNS = 21
MAIN = """#include <stdio.h>
#include <duktape.h>
int main(int argc, char **argv)
{
	duk_context *context = duk_create_heap_default();
	int failed = duk_peval_string(context, argv[1]);

	puts(duk_safe_to_string(context, -1));
	return failed;
}
"""
CLANG = ["clang", "-O2", "-g", "-fdebug-info-for-profiling"]
GCC = ["gcc", "-O2", "-g"]


class Trial:
    def __init__(self, folder, guest):
        self.folder, self.guest, self.ehprof = folder, guest, Reader()
        (folder / "main.c").write_text(MAIN)

    def run(self, *command):
        options = {"cwd": self.folder, "capture_output": True, "text": True}
        return subprocess.run(command, check=True, **options)

    def build(self, name, *command):
        """Gives the compiler's remarks."""
        return self.run(*command, "-o", name, ENGINE, "main.c", "-lm").stderr

    def sample(self, name, form):
        program, cpu = self.folder / name, self.folder / f"{name}.pb.gz"
        record = ["ehprof", "record", "-F", "2000", "--no-symbols", "-o", cpu]
        self.guest.run([*record, "--", program, TRAINING], timeout=1800)
        out = self.folder / f"profile.{form}"
        self.ehprof("report", "--format", form, "--binary", program, "-o", out, cpu)
        print(f"{name}:", self.ehprof("report", cpu).stdout.splitlines()[0])
        return out

    def with_clang(self):
        self.build("clang", *CLANG)
        use = [*CLANG, f"-fprofile-sample-use={self.sample('clang', 'llvm')}"]
        remarks = self.build("clang sampled", *use, "-Rpass-analysis=sample-profile")
        applied = len(re.findall(r"remark: Applied [1-9]\d* samples", remarks))
        assert applied
        print(f"clang applied samples at {applied} places")
        return ["clang", "clang sampled"]

    def with_gcc(self):
        self.build("gcc", *GCC)
        use = [*GCC, f"-fauto-profile={self.sample('gcc', 'gcov')}"]
        self.build("gcc sampled", *use, "-fdump-ipa-afdo-details-blocks")
        dump = next(self.folder.glob("*duktape*.afdo")).read_text()
        applied = len(re.findall(r"block \d+,.* count [1-9]\d* \(auto FDO\)", dump))
        assert applied
        print(f"gcc gave counts to {applied} basic blocks")
        return ["gcc", "gcc sampled"]

    def time(self, names):
        """The builds take turns, so that other load falls on them alike."""
        times, answers = {name: [] for name in names}, set()
        for _ in range(RUNS):
            for name in names:
                before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                answers.add(self.run(f"./{name}", TRIAL).stdout)
                after = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                times[name].append(after - before)
        assert len(answers) == 1
        for name, each in times.items():
            changes = [
                t / plain - 1 for t, plain in zip(each, times[names[0]], strict=True)
            ]
            low, middle, high = statistics.quantiles(changes)
            spread = f"{middle:+.1%} ({low:+.1%} to {high:+.1%})"
            yield [name, round(statistics.median(each) * 1000), spread]


def main(folder):
    with Guest(Options(shares=[folder])) as guest:
        trial = Trial(folder, guest)
        groups = [trial.with_clang(), trial.with_gcc()]
    print_table(
        f"Duktape at -O2, {RUNS} runs of each build",
        ["Build", "Median CPU ms", "Change in time (quartiles)"],
        [row for names in groups for row in trial.time(names)],
    )


if __name__ == "__main__":
    if not (ENGINE.exists() and shutil.which("clang")):
        print("skipped: needs clang and Debian's duktape-dev")
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
