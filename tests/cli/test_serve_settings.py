# SPDX-License-Identifier: GPL-2.0-or-later
"""Flags, the settings file, labels and rules, reloads and systemd."""

import os
import re
import signal
import socket
import subprocess

import pytest
from harness import ROOT
from harness.pprof import Pprof
from harness.receiver import Answer, Receiver
from harness.service import driver, profile_of

SAMPLE = ROOT / "scripts/package/service/ehprof.conf"


@pytest.fixture
def check(ehprof, tmp_path):
    def run(text, *flags):
        (tmp_path / "conf").write_text(text)
        words = ["serve", "--check-config", "--config", "conf", *flags]
        return ehprof(*words, check=False, cwd=tmp_path)

    return run


def labels_after(serve, receiver, profile, *flags):
    """The labels of each sample, by its leaf."""
    service = serve("--pyroscope", receiver.url, *flags)
    service.feed(profile)
    service.drain()
    return {
        sample.names[-1]: series.labels | sample.labels
        for series in receiver.series
        for sample in series.profile.samples
    }


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("intervall = 5", "unknown key 'intervall': did you mean 'interval'?"),
        ("otlp-token = x", "did you mean 'otlp-token-file'?"),
        ("just words", "expected 'key = value'"),
        ("\fjust words", "expected 'key = value'"),
        ("interval = soon", "interval takes a time"),
        ("frequency = 0", "frequency takes a whole number from 1"),
        ("duty-cycle = 101%", "from 1 to 100"),
        ("cpus = 3-1", "cpus takes"),
        ("event = cpu-clok", "cpu-clok"),
        ("dwarf = maybe", "takes true or false"),
        ("otlp = user:hunter2@localhost", "must start with http://"),
        ("otlp = http://user:hunter2@localhost:99999", "the port must be"),
        ("otlp-header = hunter2", "takes 'Name: value'"),
        ("otlp-token-file = absent", "cannot open absent"),
        ("otlp-ca-file = absent", "cannot read absent"),
        ("label = __name__=x", "no label name"),
        ("label = region", "takes KEY=VALUE"),
        ("exclude = colour:red", "unknown field 'colour'"),
        ("listen-user = root, no-such-user", "there is no user 'no-such-user'"),
        ("late-profiles = later", "takes keep, restamp or drop"),
        ("snapshot-on = disk", "unknown trigger 'disk'"),
        ("snapshot-on = cpu:30s", "cpu:PERCENT:TIME"),
        ("snapshot-on = oom:5", "oom takes no limit"),
        ("history = 2d", "at most 24h"),
        ("upload-budget = 10K", "takes a size from 256K"),
        ("rename = java", "FIELD:PATTERN=NAME"),
    ],
)
def test_error_names_the_file_the_line_and_the_cause(check, line, words):
    done = check(f"# first\n\noutput-dir = out\n{line}\nspool = memory\n")
    assert done.returncode == 2
    assert "conf:4: " in done.stderr and words in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("history = 0", "nowhere to go"),
        ("history = 0\nlisten = 1\nsnapshot-on = cpu", "needs a history"),
        ("spool = memory\nsnapshot-on = oom", "needs a snapshot-dir"),
        ("event = wall\nlabel = state=ohio", "a label 'state' of its own"),
        ("output-dir = a\nsnapshot-dir = a", "must not be output-dir"),
        ("listen = 0.0.0.0:6060", "set listen-token-file"),
        ("listen = :6060", "set listen-token-file"),
        ("listen = 127.0.0.1", "has no port"),
        ("[otlp]\nurl = x", "conf:2: this line is under [otlp]"),
        ("otlp = http://a@localhost\notlp-user = b", "only one of"),
    ],
)
def test_settings_are_checked_as_a_whole(check, text, words):
    done = check(text)
    assert done.returncode == 2 and words in done.stderr


def test_sample_file_is_good_with_each_line_switched_on(check, tmp_path):
    text = SAMPLE.read_text()
    assert check(text).returncode == 0
    text = re.sub(r"^#(?=\w)(?!\S*-token-file)", "", text, flags=re.M)
    (tmp_path / "file").write_text("x")
    done = check(re.sub(r"/etc/ehprof/\S+", "file", text))
    assert done.returncode == 0, done.stderr


def test_the_manual_covers_every_key(ehprof):
    text = ehprof("serve", "--help").stdout.partition("\nSettings:")[0]
    keys = re.findall(r"^  (?:-\w, |    )?--([a-z-]+) ", text, re.M)
    manual = "".join(
        (ROOT / f"docs/{page}.md").read_text() for page in ("service", "destinations")
    )
    assert len(keys) > 30
    for key in keys:
        assert re.search(f"`(--)?{key}[` ]|{key} = http", manual), key


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
        lambda text: ("\n  " + text.replace("\n", " \t\n\n\t")).encode(),
        lambda text: text.replace(" ", "\xa0").encode(),
    ],
    ids=["plain", "windows", "cr", "utf-16", "utf-16-be", "indented", "pasted"],
)
def test_files_as_people_save_them(serve, receiver, tmp_path, save):
    long = "x" * 900
    (tmp_path / "token").write_bytes(save("sesame\n"))
    lines = [
        "[serve]",
        "Pyroscope_Token_File = token  # the secret",
        'label = team="a ;b #c é🦀" ; why',
        f"LABEL: long={long}",
        "label = region=file",
    ]
    (tmp_path / "conf").write_bytes(save("\n".join(lines)))
    flags = ["--config", "conf", "--label", "region=flag"]
    labels = labels_after(serve, receiver, profile_of("f"), *flags)["f"]
    wanted = {"team": "a ;b #c é🦀", "long": long, "region": "flag"}
    assert wanted.items() <= labels.items()
    assert receiver.requests[0].headers["Authorization"] == "Bearer sesame"


def machine():
    unit = "0::/system.slice/db.service"
    profile = Pprof()
    profile.add(["web"], 1, process="web", exe="/opt/shop/web", pid="1")
    profile.add(["db"], 1, process="worker", exe="/bin/db", cgroups=unit, pid="2")
    profile.add(["box"], 1, process="sh", cgroups=f"3:cpu:/docker/{'0f' * 32}", pid="3")
    profile.add(["gone"], 1, process="cc1", pid="4")
    return profile.add(["kernel"], 1, process="kworker/0:1", pid="5")


NAMES = {"web": "web", "db": "db", "box": "0f" * 6, "gone": "cc1", "kernel": "kernel"}


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("", NAMES),
        ("--include db --include process:cc*", {"db": "db", "gone": "cc1"}),
        ("--include executable:/* --exclude systemd_unit:db.*", {"web": "web"}),
        (
            "--rename executable:/opt/*=shop --rename executable:db=store",
            NAMES | {"web": "shop", "db": "store"},
        ),
        ("--label service_name=all", dict.fromkeys(NAMES, "all")),
    ],
)
def test_service_names_and_rules(serve, receiver, flags, names):
    found = labels_after(serve, receiver, machine(), *flags.split())
    assert {leaf: labels["service_name"] for leaf, labels in found.items()} == names


@pytest.mark.parametrize(("flags", "count"), [("", 3), ("--process-labels pid", 150)])
def test_pids_make_series_only_on_request(serve, receiver, flags, count):
    profile = Pprof()
    for n in range(50):
        login = f"0::/user.slice/user-1.slice/session-{n}.scope"
        ssh = f"0::/system.slice/system-sshd.slice/sshd@{n}-peer:22.service"
        profile.add([f"a{n}"], 1, process="sh", cgroups=login, pid=f"1{n}")
        profile.add([f"b{n}"], 1, process="sshd", cgroups=ssh, pid=f"2{n}")
        profile.add([f"c{n}"], 1, process=f"kworker/{n}", pid=f"3{n}")
    found = labels_after(serve, receiver, profile, *flags.split())
    assert len({frozenset(labels.items()) for labels in found.values()}) == count


def test_reload_takes_good_settings_and_keeps_the_old_for_bad(serve, tmp_path):
    conf = tmp_path / "conf"
    with Receiver() as dead, Receiver() as live, Receiver() as added:
        dead.policy = lambda request: Answer(503, headers={"Retry-After": "3000"})
        conf.write_text(f"pyroscope = {dead.url}\nlabel = v=1")
        service = serve("--config", "conf", "--spool", "memory")
        conf.write_text(f"pyroscope = {live.url}\nlabel = v=2\nlable = x")
        service.process.send_signal(signal.SIGHUP)
        assert "conf:3: " in service.logged("kept the old settings")["error"]
        service.feed(profile_of("before"))
        service.logged("cannot deliver")

        lines = [f"pyroscope = {live.url}", f"otlp = {added.url}", "label = v=3"]
        conf.write_text("\n".join([*lines, "frequency = 99"]))
        service.process.send_signal(signal.SIGHUP)
        assert service.logged("take a restart")["keys"] == "frequency"
        service.feed(profile_of("after"))
        service.drain("otlp")
        assert service.drain()["ehprof_reload_failures_total"] == 1
        assert [series.labels["v"] for series in live.series] == ["1", "3"]
        assert added.leaves() == {"after": 1}


def test_systemd_hears_of_each_state(serve, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        name = f"ehprof-test-{os.getpid()}"
        manager.bind("\0" + name)
        manager.settimeout(120)
        service = serve(env={"NOTIFY_SOCKET": "@" + name})
        assert manager.recv(99) == b"READY=1"
        service.process.send_signal(signal.SIGHUP)
        assert manager.recv(99).startswith(b"RELOADING=1\nMONOTONIC_USEC=")
        assert manager.recv(99) == b"READY=1"
        assert service.stop() == 0
        assert manager.recv(99) == b"STOPPING=1"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to make another's symlink")
@pytest.mark.parametrize("flag", ["--output-dir", "--spool"])
def test_another_users_symlink_is_not_followed(receiver, tmp_path, flag):
    (tmp_path / "private").mkdir()
    (tmp_path / "link").symlink_to("private")
    os.lchown(tmp_path / "link", 1234, 1234)
    flags = ["--otlp", receiver.url, "--spool", "memory", flag, "link/inside"]
    done = subprocess.run(
        [driver(), *flags], cwd=tmp_path, capture_output=True, timeout=60, check=False
    )
    assert done.returncode == 1 and b"belongs to user 1234" in done.stderr
    assert not list((tmp_path / "private").iterdir())
