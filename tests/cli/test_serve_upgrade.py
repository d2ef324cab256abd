# SPDX-License-Identifier: GPL-2.0-or-later
"""The settings, spool and files that an earlier release left behind still work.

The service of commit 2112cfd wrote tests/data/2112cfd from two profiles. Its
Pyroscope took one service of the first and then failed, and its Collector was down.
"""

import shutil

from harness import ROOT
from harness.receiver import Receiver
from harness.service import leaves_in, profile_of

OLD = ROOT / "tests/data/2112cfd"
LEAVES = {"query1": 2, "serve1": 3, "query2": 2, "serve2": 3}
WRITTEN = 1798573493


def test_old_settings_are_good(ehprof):
    ehprof("serve", "--check-config", "--config", OLD / "ehprof.conf")


def test_old_spool_is_sent_once_and_old_folder_goes_on(serve, receiver, tmp_path):
    shutil.copytree(OLD, tmp_path, dirs_exist_ok=True)
    with Receiver() as collector:
        servers = ["--pyroscope", receiver.url, "--otlp", collector.url]
        service = serve("--config", "ehprof.conf", *servers)
        service.drain()
        service.drain("otlp")
        assert collector.leaves() == LEAVES
    assert receiver.leaves() == {"serve1": 3, "query2": 2, "serve2": 3}
    assert receiver.requests[0].headers["X-Scope-OrgID"] == "team-a"
    for series in receiver.series:
        assert series.labels["hostname"] == "old-host"
        assert series.profile.time_ns // 10**9 == WRITTEN
    assert {s.labels["service_name"] for s in receiver.series} == {"shop", "db"}

    service.feed(profile_of("new"))
    service.drain("output-dir")
    assert list(leaves_in(tmp_path / "profiles").items()) == [
        *LEAVES.items(),
        ("new", 1),
    ]


def test_report_picks_a_process_from_old_files(ehprof):
    files = (OLD / "profiles").iterdir()
    text = ehprof("report", "--process", "app", "-f", "folded", *files).stdout
    assert text == "app;main;serve1 3\napp;main;serve2 3\n"
