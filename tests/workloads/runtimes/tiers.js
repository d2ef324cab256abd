// SPDX-License-Identifier: GPL-2.0-or-later
// Prints V8's own trace of a chain of calls as JSON, and then runs that chain for
// good. The callers are small enough to be inlined, and the innermost is not.
let trace = null;

function describe(_, sites) {
  return sites
    .filter((site) => site.getFileName() === __filename)
    .map((site) => [site.getFunctionName(), site.getLineNumber()])
    .reverse();
}

function inner(seed) {
  if (!trace) {
    Error.prepareStackTrace = describe;
    trace = new Error().stack;
  }
  let a = seed | 0;
  let b = 1;
  for (let i = 0; i < 300; i++) {
    a = (a + ((b << 1) ^ (a >> 3)) + ((b << 2) ^ (a >> 5)) + ((b << 3) ^ i)) | 0;
    b = (b + ((a << 4) ^ (b >> 7)) + ((a << 5) ^ (b >> 9)) + ((a << 6) ^ i)) | 0;
    a = (a + ((b << 7) ^ (a >> 2)) + ((b << 8) ^ (a >> 4)) + ((b << 9) ^ i)) | 0;
    b = (b + ((a << 1) ^ (b >> 6)) + ((a << 2) ^ (b >> 8)) + ((a << 3) ^ i)) | 0;
    a = (a + ((b << 4) ^ (a >> 1)) + ((b << 5) ^ (a >> 3)) + ((b << 6) ^ i)) | 0;
    b = (b + ((a << 7) ^ (b >> 5)) + ((a << 8) ^ (b >> 7)) + ((a << 9) ^ i)) | 0;
    a = (a + ((b << 1) ^ (a >> 9)) + ((b << 2) ^ (a >> 2)) + ((b << 3) ^ i)) | 0;
    b = (b + ((a << 4) ^ (b >> 4)) + ((a << 5) ^ (b >> 6)) + ((a << 6) ^ i)) | 0;
    a = (a + ((b << 7) ^ (a >> 8)) + ((b << 8) ^ (a >> 1)) + ((b << 9) ^ i)) | 0;
  }
  return (a ^ b) & 0xffff;
}

function größe(seed) {
  const next = seed + 1;
  return inner(next) + 1;
}

class Middle {
  constructor(seed) {
    this.seed = seed;
    this.value = größe(seed);
  }
}

const 回调 = (seed) => {
  const made = new Middle(seed);
  return made.value;
};

function outer(seeds) {
  const values = seeds.map(回调);
  return values[0];
}

function main(rounds) {
  const seeds = [1, 2, 3];
  for (let i = 0; i < rounds; i++) seeds[0] = outer(seeds);
  console.log(JSON.stringify({ warm: trace }));
}

for (const rounds of [Number(process.argv[2] || 3000), Infinity]) main(rounds);
