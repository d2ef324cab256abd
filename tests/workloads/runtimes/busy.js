// SPDX-License-Identifier: GPL-2.0-or-later
// A server's usual work, which is spread over V8, its builtins and the C library,
// until it is killed.
const crypto = require("crypto");
const zlib = require("zlib");

function answer(round) {
  const rows = [];
  for (let id = 0; id < 200; id++)
    rows.push({ id, name: `user-${(id * round) % 997}`, tags: ["a", `t${id}`] });
  const parsed = JSON.parse(JSON.stringify(rows));
  parsed.sort((a, b) => (a.name < b.name ? -1 : 1));
  const byName = new Map(parsed.map((row) => [row.name, row]));
  const text = [...byName.keys()].join(",").replace(/user-(\d+)/g, "$1");
  const words = text.split(",").filter((word) => Number(word) % 3);
  const body = zlib.deflateSync(Buffer.from(words.join(" ")));
  return crypto.createHash("sha256").update(body).digest("hex");
}

let round = 0;
while (round < 60) answer(round++);
require("fs").writeSync(1, "warm\n");
for (;;) answer(round++);
