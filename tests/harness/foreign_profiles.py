# SPDX-License-Identifier: GPL-2.0-or-later
"""Small profiles in the formats of perf and gperftools, for tests and fuzzers."""

from __future__ import annotations

import struct

from .pprof import Pprof, message, parse

PERF_SCRIPT = """\
# captured on: Mon May  4 14:03:20 2026
web 10/10 [001]   100.000000:    1000000 cpu-clock:pppH:
\tffffffff81000010 sys_read+0x10 ([kernel.kallsyms])
\t    7f0000001000 read+0x2 (/lib/libc.so.6)
\t          401000 main+0x1f (/usr/bin/web)

pool 2 10/11 [000]   100.500000:    3000000 cpu-clock:pppH:
\t          401234 peek+0x4 (inlined)
\t          401234 parse(char const*, int)+0x4 (/usr/bin/web)
\t          401500 [unknown] (/usr/bin/web)

web 10/10 [001]   101.000000:         77 page-faults:
\t          401000 main+0x1f (/usr/bin/web)

java 20/20 [001]   102.000000:    2000000 cpu-clock:pppH:
\t    7f1000000040 Lapp;::run->Lapp;::step (/tmp/perf-20.map)
"""

PERF_SCRIPT_MANGLED = """\
app 7  1.000001: cycles:
\t  401000 gc::Box$LT$T$GT$::new::h0123456789abcdef (/bin/app)
\t  402000 _ZN2ns5parseEPKc+0x4 (/bin/app)
\t  403000 _RNvCs1234_3app4main (/bin/app)
"""

# What -F and a recording with no call graph make of one sample of "cc1" in f.
_FRAME = "\n\t  401000 f (/bin/cc1)\n"
PERF_SCRIPT_FORMS = {
    "no pid": f"cc1 7  1.000001: cycles:{_FRAME}",
    "no time": f"cc1 7 [003] cycles:u:{_FRAME}",
    "no event": f"cc1 7  1.000000001:{_FRAME}",
    "name alone": f"cc1{_FRAME}",
    "no file": "cc1 7  1.000001: cycles:\n\t  401000 f\n",
    "no call graph": "     cc1 7  1.000001:   1 cycles:   401000 f+0x1 (/bin/cc1)\n",
    "source lines": f"cc1 7  1.000001: cycles:{_FRAME}  f.c:12\n",
    "exiting": f"cc1 -1/-1 [000]  1.000001: cycles:{_FRAME}",
    "tracepoint": f"cc1 7 [000] 1.000001: sched:sched_switch: prev=a ==> b{_FRAME}",
    "side records": "cc1 7  1.000000: PERF_RECORD_COMM: cc1:7/7\n"
    f"cc1 7  1.000001: cycles:{_FRAME}",
}

MEMORY_MAP = """\
00400000-00500000 r-xp 00001000 08:01 12 /usr/bin/app
00600000-00601000 rw-p 00000000 08:01 12 /usr/bin/app
"""

LEGACY_TEXTS = {
    "heap": "heap profile: 3: 3072 [ 7: 7168] @ heap_v2/524288\n"
    " 1: 1024 [ 2: 2048] @ 0x400101 0x400201\n"
    f" 2: 2048 [ 5: 5120] @ 0x400301\n\nMAPPED_LIBRARIES:\n{MEMORY_MAP}",
    "contention": "--- contentionz 1 ---\ncycles/second = 2000000000\n"
    "sampling period = 100\nms since reset = 5000\n"
    f" 40000 2 @ 0x400101 0x400201\n--- Memory map: ---\n{MEMORY_MAP}",
    "threads": "--- threadz 1 ---\n\n--- Thread 7f01 (name: main/7) stack: ---\n"
    "  PC:  0x400100: f\n  0x400201: main\n"
    "--- Thread 7f02 (name: main/8) stack: ---\n  (same as previous thread)\n"
    f"--- Memory map: ---\n{MEMORY_MAP}",
    "goroutines": "goroutine profile: total 5\n"
    "4 @ 0x101 0x201\n# 0x100 f\n\n1 @ 0x301\n",
    "java": "--- heapz 1 ---\nformat = java\nresolution = bytes\n"
    " 4096 2 @ 0x1 0x2\n\n 0x1 app.Grow (App.java:12)\n 0x2 app.Main (App.java:3)\n",
}


def legacy_cpu(layout: str = "<Q", memory_map: str = MEMORY_MAP, pc: int = 0x400100):
    """Five samples of 10 ms. `layout` is a word's, as the struct module has it."""
    words = [0, 3, 0, 10000, 0, 3, 2, pc, 0x400201, 2, 1, 0x400300, 0, 1, 0]
    return b"".join(struct.pack(layout, word) for word in words) + memory_map.encode()


def dropping(profile: Pprof, drop: str, keep: str = "") -> bytes:
    """Encodes `profile` with these as its drop_frames and keep_frames."""
    data = profile.encode()
    first = len(parse(data)[6])
    texts = [(6, drop.encode()), (6, keep.encode())]
    return data + message(*texts, (7, first), (8, first + 1))
