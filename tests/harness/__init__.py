# SPDX-License-Identifier: GPL-2.0-or-later
"""What tests and benchmarks share. docs/testing.md shows how to use it."""

from vmlib.boot import HOST_ADDRESS, MODULE_PATH, Options
from vmlib.channel import Job, Result
from vmlib.guest import Guest
from vmlib.host import CACHE, ROOT, VmError

from .folded import Folded, Stack, record
from .programs import Reader, build_workload, free_port, wait_until
from .table import print_table

__all__ = [
    "CACHE",
    "HOST_ADDRESS",
    "MODULE_PATH",
    "ROOT",
    "Folded",
    "Guest",
    "Job",
    "Options",
    "Reader",
    "Result",
    "Stack",
    "VmError",
    "build_workload",
    "free_port",
    "print_table",
    "record",
    "wait_until",
]
