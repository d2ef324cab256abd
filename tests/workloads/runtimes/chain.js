// SPDX-License-Identifier: GPL-2.0-or-later
// Spends the given seconds below a known chain of calls. Run it without
// inlining, since a perf map has one name for each piece of machine code.
function inner(seed) {
  let value = seed;
  for (let i = 0; i < 200000; i++) value = (Math.imul(value, 31) + i) | 0;
  return value;
}

function middle(seed) {
  return inner(seed) ^ 1;
}

function outer(end) {
  let value = 0;
  while (Date.now() < end) value = middle(value);
  return value;
}

outer(Date.now() + 100);
console.log("warm");
outer(Date.now() + 1000 * Number(process.argv[2]));
