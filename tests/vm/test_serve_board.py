# SPDX-License-Identifier: GPL-2.0-or-later
"""The service on a router with 32 MiB. bench_service.py measures its memory."""

import pytest
from harness.service_board import run_board

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def board():
    return run_board(minutes=1)


def test_nothing_is_written_while_the_server_answers(board):
    assert len({series.profile.time_ns for series in board.series}) >= 4
    assert not board.spool_was_written, board.log


def test_pushed_profiles_are_named_on_the_host(board, tmp_path):
    inner = ("luaD_call", "luaV_execute")
    profile = board.named(tmp_path)
    lua = profile.of("lua")
    assert lua.total >= 20 and lua.share("main") > 0.75 and lua.share(*inner) > 0.75, (
        lua
    )
    assert profile.of("busybox").share("run_applet_no_and_exit") > 0.5, profile
    # The kernel has no kallsyms, so this name comes from its build too.
    assert profile.where(
        lambda stack: stack.kernel and "+0x" not in stack.kernel[-1]
    ).total
