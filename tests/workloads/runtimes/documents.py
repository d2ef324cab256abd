# SPDX-License-Identifier: GPL-2.0-or-later
"""Keeps the standard library's pure-Python text tools busy until it is killed."""

import difflib
import io
import pprint
import textwrap
import tokenize
from pathlib import Path

TEXT = Path(textwrap.__file__).read_text()
LINES = TEXT.splitlines()

print("warm", flush=True)
while True:
    tokens = list(tokenize.generate_tokens(io.StringIO(TEXT).readline))
    pprint.pformat([token[:4] for token in tokens[:300]])
    textwrap.wrap(TEXT, 40)
    list(difflib.ndiff(LINES[:25], [line.replace("t", "T") for line in LINES[:25]]))
