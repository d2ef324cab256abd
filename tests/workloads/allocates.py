# SPDX-License-Identifier: GPL-2.0-or-later
"""Splits, sorts and stores text, for as many turns as its argument says."""

import json
import re
import sys

index, total = {}, 0
for n in range(int(sys.argv[1])):
    words = " ".join(f"word{n * i % 9973}" for i in range(12)).split()
    text = json.dumps({"id": n, "words": sorted(words), "set": list(set(words))})
    index[n % 5000] = json.loads(text)
    total += len(re.sub(r"word(\d)", "<>", text).encode())
print(total)
