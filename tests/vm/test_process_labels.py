# SPDX-License-Identifier: GPL-2.0-or-later
"""Labels and rules go by what a process was at each sample, however short its life."""

import signal

import pytest
from harness import record
from harness.faults import require
from harness.kernels import probe_answers, slowdown
from harness.pprof import Pprof

pytestmark = pytest.mark.guest(icount=True)

GROUPS = "/tmp/groups"
MOUNTS = {"v1": "-t cgroup -o none,name=systemd", "v2": "-t cgroup2"}
# Waits until $! has had $1 hundredths of a second on the CPU, which the reader shares.
LET_RUN = """
    look() { read -r stat </proc/$!/stat; set -- $stat; used=$((${14} + ${15})); }
    let_run() {
        look; enough=$((used + $1))
        while [ $used -lt $enough ]; do sleep 0.01; look; done
    }"""


def join(unit, pid="$$"):
    return f"echo {pid} >{GROUPS}/system.slice/{unit}.service/cgroup.procs"


@pytest.fixture
def programs(vm, workload):
    """/tmp/bin/open and /tmp/vault/secret, which work in open_work and secret_work."""
    vm.run("rm -rf /tmp/bin /tmp/vault; mkdir /tmp/bin /tmp/vault")
    for path in ("/tmp/bin/open", "/tmp/vault/secret"):
        name = path.rsplit("/", 1)[1]
        vm.run(["cp", workload("short_life", f"-DWORK={name}_work"), path])


@pytest.fixture(params=MOUNTS)
def grouped_vm(request, fresh_vm, workload):
    """A guest of its own, since a hierarchy that was mounted stays listed."""
    vm = fresh_vm()
    require(vm, "CGROUPS")
    if request.param == "v2" and vm.kernel.version < (4, 5):
        pytest.skip("the kernel has no cgroup v2")
    vm.run(
        f"""mkdir -p {GROUPS} /tmp/bin; mount {MOUNTS[request.param]} none {GROUPS}
        cd {GROUPS}; mkdir -p system.slice/open.service system.slice/secret.service"""
    )
    for name in ("open", "secret"):
        vm.run(
            ["cp", workload("short_life", f"-DWORK={name}_work"), f"/tmp/bin/{name}"]
        )
    vm.has_ids = request.param == "v2" and probe_answers(vm.kernel)["cgroup_id"]
    return vm


def serve(vm, script, *flags):
    """The samples and the log of a service that runs while `script` does."""
    words = ["--output-dir", "/tmp/out", "-F", 499 // slowdown(vm), *flags]
    vm.run("rm -rf /tmp/out")
    job = vm.start(["ehprof", "serve", *words])
    job.wait_for("msg=started")
    vm.run(["/vm/busybox/sh", "-ec", f"service={job.pid}\n{script}"])
    job.signal(signal.SIGTERM)
    assert job.wait().returncode == 0
    paths = vm.run("ls /tmp/out/*.pb.gz").stdout.split()
    samples = [s for path in paths for s in Pprof.decode(vm.read(path)).samples]
    return samples, job.stderr


def ms_in(samples, frame):
    return sum(s.values[1] for s in samples if frame in s.names) / 1e6


def labels_of(samples, frame, key):
    return {s.labels.get(key) for s in samples if frame in s.names}


def stopped(script):
    """Every process is gone before the service can look at it."""
    return f"kill -STOP $service; {script}; kill -CONT $service"


@pytest.mark.parametrize("rule", ["secret", "executable:/tmp/vault/*", "process:hid*"])
def test_excluded_program_is_left_out_however_short(vm, programs, rule):
    runs = "/tmp/vault/secret hidden 20; /tmp/bin/open shown 20"
    script = stopped(f"for i in 1 2 3 4 5; do {runs}; done")
    samples, _ = serve(vm, script, "--exclude", rule)
    assert ms_in(samples, "secret_work") == 0
    # By chance, several of these few samples can fall where `phase` reads the clock.
    shown = [s for s in samples if s.labels.get("executable") == "open"]
    assert ms_in(shown, "phase") == pytest.approx(95, rel=0.15 * slowdown(vm) ** 0.5)
    assert labels_of(samples, "open_work", "executable") == {"open"}


def test_each_name_of_one_file_is_its_own_executable(vm, programs):
    script = """ln /tmp/bin/open /tmp/vault/alias
        /tmp/bin/open a 100; /tmp/vault/alias b 100"""
    samples, _ = serve(vm, script, "--process-labels", "executable,process")
    working = (s.labels for s in samples if "open_work" in s.names)
    pairs = {(labels["process"], labels["executable"]) for labels in working}
    assert pairs == {("a", "open"), ("b", "alias")}


def test_samples_before_an_exec_keep_the_first_name(vm, programs):
    samples, _ = serve(vm, stopped("/tmp/bin/open a 100 /tmp/vault/secret b 100"))
    assert labels_of(samples, "open_work", "service_name") == {"open"}
    assert labels_of(samples, "secret_work", "service_name") == {"secret"}


def test_control_groups_are_those_of_each_sample(grouped_vm):
    vm, rule = grouped_vm, ["--exclude", "systemd_unit:secret.service"]
    runs = "; ".join(
        f"sh -c '{join(name)}; exec /tmp/bin/{name} x 40'"
        for name in ("open", "secret")
    )
    loop = f"for i in 1 2 3 4 5; do {runs}; done"
    nearly_all = 150 / slowdown(vm) ** 0.3

    samples, _ = serve(vm, loop, *rule)
    assert (
        ms_in(samples, "secret_work") == 0 and ms_in(samples, "open_work") > nearly_all
    )
    assert labels_of(samples, "open_work", "systemd_unit") == {"open.service"}

    # Only a version 2 group can be found once it has no process left.
    samples, log = serve(vm, stopped(loop), *rule)
    assert ms_in(samples, "secret_work") == 0
    if vm.has_ids:
        assert ms_in(samples, "open_work") > nearly_all
    else:
        assert ms_in(samples, "[lost: rule undecided]") > 2 * nearly_all
        assert 'cause="rule undecided"' in log

    # A process that moves to and fro spends a quarter of its time in the open.
    moves = "; ".join(
        f"kill -STOP $!; sleep 0.05; {join(name, '$!')}; kill -CONT $!; let_run {ticks}"
        for name, ticks in [("open", 10), ("secret", 30)] * 3
    )
    script = f"{LET_RUN}; /tmp/bin/open x 100000 & {moves}; kill $!"
    samples, _ = serve(vm, script, *rule)
    assert 200 / slowdown(vm) ** 0.5 < ms_in(samples, "open_work") < 450
    assert "secret.service" not in labels_of(samples, "open_work", "systemd_unit")


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize(("mode", "named"), [(644, True), (600, False)])
def test_user_inside_overlayfs_lacks_the_rights_of_its_mounter(
    vm, workload, mode, named
):
    require(vm, "OVERLAY_FS")
    vm.modprobe("overlay")
    script = f"""cd $(mktemp -d); chmod 755 .; mkdir lower upper work all
        touch lower/file; cp {workload("jit_stat")} app
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none all
        echo 10000000 200 SECRET >/tmp/perf-$$.map; chmod {mode} /tmp/perf-$$.map
        exec setpriv --reuid=1000 --regid=1000 --clear-groups ./app all/file 300"""
    command = ["unshare", "-m", "sh", "-ec", script]
    profile = record(vm, "-F", 997 // slowdown(vm), "--", *command).of("app")
    assert profile.total > 10, profile
    assert bool(profile.through("SECRET").total) == named, profile
