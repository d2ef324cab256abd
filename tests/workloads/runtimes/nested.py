# SPDX-License-Identifier: GPL-2.0-or-later
"""nested.py MODE SECONDS: runs chain.py's calls in a subinterpreter."""

import hashlib
import importlib
import os
import sys
import threading

interpreters = importlib.import_module(
    "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
)
SCRIPT = f"""
import sys
sys.path.insert(0, {os.path.dirname(os.path.abspath(__file__))!r})
import chain
print("warm", flush=True)
chain.outer({sys.argv[2]})
"""


def launch(other):
    interpreters.run_string(other, SCRIPT)


def inside():
    launch(interpreters.create())


def digest():
    """Each call is long, so that little time goes in waiting for the GIL."""
    while True:
        hashlib.pbkdf2_hmac("sha256", b"", b"salt", 1 << 20)


def elsewhere():
    """Up to 3.12, the worker borrows a thread state that this thread made."""
    threading.Thread(target=launch, args=(interpreters.create(),)).start()
    digest()


globals()[sys.argv[1]]()
