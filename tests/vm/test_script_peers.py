# SPDX-License-Identifier: GPL-2.0-or-later
"""Interpreters beside their own profilers, and PHP in its server."""

import math
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness.pprof import Pprof
from harness.runtimes import PYTHON, SOURCES, given, installed, script_frames

# Its clock counts instructions, so a busy host cannot starve the reader.
pytestmark = [
    pytest.mark.guest(icount=True),
    pytest.mark.full,
    pytest.mark.arch("x86_64"),
]
POOL = """[global]
error_log = /dev/stderr
[www]
user = nobody
group = nogroup
listen = /tmp/fpm.socket
pm = static
pm.max_children = 2
"""


def stacks(vm, folder, mapping, *target):
    """The script's frames of each sample, outermost first."""
    flags = "--no-dwarf", "-F", 499, "-d", 2, "-o", "ours.pb.gz"
    vm.run(["ehprof", "record", *flags, *target])
    samples = Pprof.decode((folder / "ours.pb.gz").read_bytes()).samples
    return [script_frames(s, mapping) for s in samples for _ in range(s.values[0])]


def assert_top_ten_agree(theirs, ours):
    sizes = theirs.total(), ours.total()
    print(f"samples: theirs {sizes[0]}, ours {sizes[1]}")
    assert min(sizes) >= 300
    for function in dict(theirs.most_common(10) + ours.most_common(10)):
        first, second = theirs[function] / sizes[0], ours[function] / sizes[1]
        pooled = (theirs[function] + ours[function]) / sum(sizes)
        error = math.sqrt(pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1]))
        print(f"{function}: {first:.1%} {second:.1%} {(second - first) / error:+.1f}")
        assert abs(first - second) <= 5 * error, function


def test_python_agrees_with_py_spy(vm, tmp_path):
    py_spy = shutil.copy(given("EHPROF_TEST_PY_SPY"), tmp_path)
    job = vm.start([PYTHON, SOURCES / "documents.py"])
    job.wait_for("warm")
    flags = f"record -f raw --function -r 400 -d 2 -o spy.txt -p {job.pid}"
    spy = vm.start([py_spy, *flags.split()])
    ours, theirs = Counter(), Counter()
    # The innermost function, by its file and first line.
    for frames in stacks(vm, tmp_path, "[python]", "-p", job.pid):
        ours.update((f.name, Path(f.file).name, f.start_line) for f in frames[-1:])
    spy.wait()
    for line in (tmp_path / "spy.txt").read_text().splitlines():
        for name, file, start in re.findall(r"([^;\s]+) \(([^;]*):(\d+)\)", line)[-1:]:
            theirs[name, Path(file).name, int(start)] += int(line.split()[-1])
    assert_top_ten_agree(theirs, ours)


def test_ruby_agrees_with_rbspy(vm, tmp_path):
    rbspy = shutil.copy(given("EHPROF_TEST_RBSPY"), tmp_path)
    job = vm.start([installed("ruby"), "--disable=gems", SOURCES / "documents.rb"])
    job.wait_for("warm")
    flags = "record -s -r 400 -d 2 --format collapsed -f spy.txt --raw-file /tmp/raw"
    spy = vm.start(["env", "HOME=/tmp", rbspy, *flags.split(), "-p", job.pid])
    ours, theirs = Counter(), Counter()
    # The innermost method that is written in Ruby, without its class.
    for frames in stacks(vm, tmp_path, "[ruby]", "-p", job.pid):
        ours.update([(f.name, Path(f.file).name) for f in frames if f.file][-1:])
    spy.wait()
    for line in (tmp_path / "spy.txt").read_text().splitlines():
        for name, file in re.findall(r"([^;]+) - ([^;]+\.rb):\d+", line)[-1:]:
            label = re.sub(r"[\w:]+[#.](?=[^ ]+$)", "", name)
            theirs[label, Path(file).name] += int(line.split()[-1])
    assert_top_ten_agree(theirs, ours)


def test_php_agrees_with_phpspy(vm, tmp_path):
    phpspy = shutil.copy(given("EHPROF_TEST_PHPSPY"), tmp_path)
    job = vm.start([installed("php"), "-n", SOURCES / "documents.php"])
    job.wait_for("warm")
    spy = vm.start(f"{phpspy} -V 82 -H 400 -l 800 -p {job.pid} >spy.txt")
    found = stacks(vm, tmp_path, "[php]", "-p", job.pid)
    spy.wait()
    theirs = Counter(re.findall(r"^0 (\S+)", (tmp_path / "spy.txt").read_text(), re.M))
    assert_top_ten_agree(theirs, Counter(frames[-1].name for frames in found if frames))


@pytest.mark.parametrize("cached", [True, False], ids=["opcache", "plain"])
def test_php_fpm(vm, cached, tmp_path):
    original = Path(given("EHPROF_TEST_PHP_FPM"))
    server = Path(shutil.copy(original, tmp_path))
    cache = shutil.copy(
        next(original.parents[1].glob("lib/php/*/opcache.so")), tmp_path
    )
    vm.write("/tmp/pool", POOL)
    vm.run(f"chmod 1777 /tmp; cp {SOURCES}/documents.php /tmp")
    flags = f"-dzend_extension={cache}", "-dopcache.file_update_protection=0"
    master = vm.start([server, "-n", "-F", "-y", "/tmp/pool", *flags * cached])
    client = SOURCES / "requests.php", "/tmp/fpm.socket", "/tmp/documents.php"
    vm.start([installed("php"), "-n", *client]).wait_for("warm")
    assert (b"opcache.so" in vm.read(f"/proc/{master.pid}/maps")) == cached
    found = stacks(vm, tmp_path, "[php]", "--process", server.name)
    chains = [[(frame.name, frame.line) for frame in frames[:3]] for frames in found]
    named = [
        c for c in chains if [name for name, _ in c] == ["{main}", "serve", "index"]
    ]
    whole = [c for c in named if [line for _, line in c[:2]] == [50, 43]]
    print(f"of {len(found)} samples, {len(named)} have names, and {len(whole)} lines")
    assert len(found) >= 300
    assert len(whole) >= 0.9 * len(found)
    assert all(c[0][1] in (0, 50) and c[1][1] in (0, 43) for c in named)
