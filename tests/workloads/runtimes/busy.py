# SPDX-License-Identifier: GPL-2.0-or-later
"""Work that is spread over the interpreter, with no imports, until it is killed."""


def answer(seed):
    rows = [{"id": n, "name": f"user-{n * seed % 997}"} for n in range(200)]
    rows.sort(key=lambda row: row["name"])
    by_name = {row["name"]: row for row in rows}
    words = ",".join(by_name).replace("user-", "").split(",")
    numbers = {int(word) ** 9 for word in words if float(word) % 3}
    return repr(rows).upper().encode().hex(), sum(numbers) % 1000003


answer(1)
print("warm", flush=True)
for number in range(1 << 30):
    answer(number)
