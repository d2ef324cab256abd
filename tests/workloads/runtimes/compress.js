// SPDX-License-Identifier: GPL-2.0-or-later
// Has the pako package in the given folder compress and expand its own source, at
// several levels and for the given number of rounds.
const fs = require("fs");

const [folder, rounds] = process.argv.slice(2);
const pako = require(folder);
const source = fs.readFileSync(`${folder}/dist/pako.js`);

for (let i = 0; i < rounds; i++) {
  const options = { level: 1 + (i % 5), gzip: i % 2 === 0 };
  pako.inflate(pako.deflate(source, options));
}
