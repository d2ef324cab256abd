# SPDX-License-Identifier: GPL-2.0-or-later
"""Targets by several pids, by name, by control group, and with their children."""

import signal

import pytest
from harness.dumps import dump, start
from harness.faults import require
from harness.pprof import Pprof

GROUPS = "/tmp/groups"
MOUNTS = {"v1": "-t cgroup -o none,name=systemd", "v2": "-t cgroup2"}
# It is at rest but for a moment in each tenth of a second.
WORK = "while :; do i=0; while [ $((i += 1)) -lt 300 ]; do :; done; sleep 0.1; done"


def start_as(vm, name, script=WORK):
    """A shell that has the given process name."""
    vm.run(f"[ -e /tmp/{name} ] || cp /bin/sh /tmp/{name}")
    return start(vm, f"/tmp/{name}", "-c", f"echo $$; {script}")


class Recording:
    def __init__(self, vm, *targets):
        self.vm = vm
        flags = ["--no-symbols", "-F", 499, "-o", "/tmp/targets.pb.gz"]
        self.job = vm.start(["ehprof", "record", *flags, *targets])
        threads = f"/proc/{self.job.pid}/task/*/comm"
        vm.run(f"until grep -q ehprof-drain {threads}; do sleep 0.1; done", timeout=120)

    def let_run(self, *jobs):
        """Until each has had another fifth of a second on a CPU."""
        for job in jobs:
            self.vm.run(f"""
                used() {{ awk '{{ print $14 + $15 }}' /proc/{job.pid}/stat; }}
                enough=$(($(used) + 20))
                while [ $(used) -lt $enough ]; do sleep 0.1; done""")

    def end(self, interrupt=True):
        """The pids of the shells that were sampled."""
        if interrupt:
            self.job.signal(signal.SIGINT)
        assert not self.job.wait(120).returncode, self.job.stderr
        samples = Pprof.decode(self.vm.read("/tmp/targets.pb.gz")).samples
        return {sample.labels["pid"] for sample in samples}


@pytest.mark.full
def test_several_pids_are_recorded_until_the_last_has_gone(vm):
    one, two, _ = (start_as(vm, "server") for _ in range(3))
    recording = Recording(vm, "-p", f"{one.pid},{two.pid}")
    recording.let_run(one)
    one.signal(signal.SIGKILL)
    recording.let_run(two)
    assert recording.job.returncode is None
    two.signal(signal.SIGKILL)
    assert recording.end(interrupt=False) == {one.pid, two.pid}


def test_a_name_takes_in_processes_that_start_later(vm):
    """The kernel keeps 15 bytes of a name."""
    name = "a-server-with-a-long-name"
    early, other = start_as(vm, name), start_as(vm, "a-server")
    recording = Recording(vm, "--process", name)
    late = start_as(vm, name)
    recording.let_run(late)
    pids = recording.end()
    assert {early.pid, late.pid} <= pids and other.pid not in pids


def test_a_master_gets_a_hint_of_its_workers_and_can_be_followed(vm):
    spawn = f"/bin/sh -c '{WORK}' & echo worker $!"
    master = start_as(vm, "master", f"{spawn}; read more; {spawn}; echo both; wait")
    other = start_as(vm, "other")
    master.wait_for("worker")
    alone = Recording(vm, "-p", master.pid)
    assert alone.end() <= {master.pid}
    assert "left out 1 child process, such as a server's workers" in alone.job.stderr

    recording = Recording(vm, "-p", master.pid, "--children")
    master.write(b"\n")
    master.wait_for("both")
    workers = {int(line.split()[1]) for line in master.stdout.splitlines()[1:3]}
    recording.let_run(other)
    pids = recording.end()
    assert workers <= pids and other.pid not in pids
    assert "left out" not in recording.job.stderr


@pytest.mark.full
@pytest.mark.parametrize("version", MOUNTS)
def test_a_control_group_by_folder_path_or_unit(fresh_vm, version):
    """A guest of its own, since a hierarchy that was mounted stays listed."""
    vm = fresh_vm()
    require(vm, "CGROUPS")
    if version == "v2" and vm.kernel.version < (4, 5):
        pytest.skip("the kernel has no cgroup v2")
    refusal = vm.run("ehprof dump --cgroup web", check=False).stderr
    assert "none is mounted: use -p or --process" in refusal
    vm.run(f"mkdir {GROUPS}; mount {MOUNTS[version]} none {GROUPS}")

    def start_in(group, script):
        folder = f"{GROUPS}/system.slice/{group}"
        job = start_as(vm, "server", f"read go; {script}")
        vm.run(f"mkdir -p {folder}; echo {job.pid} >{folder}/cgroup.procs")
        job.write(b"\n")
        return job

    idle, _ = (start_in(unit, "read more") for unit in ("web.service", "db.service"))
    path = "/system.slice/web.service"
    for name in ("web", "web.service", path, GROUPS + path):
        assert dump(vm, "--cgroup", name).pids == {idle.pid}
    refusal = vm.run("ehprof dump --cgroup mail", check=False).stderr
    assert "no control group or running unit is named 'mail'" in refusal

    recording = Recording(vm, "--cgroup", "web")
    below, other = start_in("web.service/new", WORK), start_in("db.service", WORK)
    recording.let_run(below, below)
    pids = recording.end()
    assert below.pid in pids and other.pid not in pids
