# SPDX-License-Identifier: GPL-2.0-or-later
"""Real agents that scrape the service."""

import pytest
from harness import wait_until
from harness.servers import parca, parca_leaves
from harness.service import busy

pytestmark = pytest.mark.full


def test_real_parca_scrapes_the_endpoint(serve, tmp_path):
    (tmp_path / "token").write_text("sesame")
    service = busy(serve("--listen-token-file", "token", "--interval", 60))
    with parca(tmp_path, service.port, "sesame") as port:
        leaves = wait_until(lambda: parca_leaves(port, '{job="ehprof"}'))
    assert leaves.keys() == {"hot", "cold"} and leaves["hot"] == 3 * leaves["cold"]
