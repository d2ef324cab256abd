# SPDX-License-Identifier: GPL-2.0-or-later
"""The demo's workload: a script whose time goes to C code and to the kernel."""

import os
import re

ORDER = re.compile(r"(?:\w+=\w+;)*total=(\d+)")
LINE = "item=book;" * 2000 + "total=12"


def parse_order() -> int:
    match = ORDER.fullmatch(LINE)
    return int(match[1]) if match else 0


def make_session_key() -> bytes:
    return os.urandom(1 << 19)


def handle_request() -> None:
    make_session_key()
    for _ in range(10):
        parse_order()


def serve() -> None:
    print("ready", flush=True)
    while True:
        handle_request()


serve()
