// SPDX-License-Identifier: GPL-2.0-or-later
// Spends its time entering and leaving small functions, in each way that V8 has of
// calling one. Only step_N calls step_N+1, so a stack has no gap in its numbers.
const bytes = [
  ...[0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 127, 1, 127],
  ...[2, 7, 1, 1, 109, 1, 102, 0, 0, 3, 2, 1, 0, 7, 5, 1, 1, 103, 0, 1],
  // (func (param i32) (result i32) (i32.add (call $m.f (local.get 0)) (i32.const 1)))
  ...[10, 11, 1, 9, 0, 32, 0, 16, 0, 65, 1, 106, 11],
];
const module_ = new WebAssembly.Module(new Uint8Array(bytes));
const viaWasm = new WebAssembly.Instance(module_, { m: { f: step_11 } }).exports.g;
const bound = step_4.bind(null);
const holder = Object.defineProperty({ x: 1 }, "value", { get: step_7 });
const proxy = new Proxy({}, { get: step_10 });

function step_11(x) {
  // A closure that is dead by the time that it can be read.
  const kept = [x];
  return (function step_12() {
    return kept[0] & 7;
  })();
}
function step_10() {
  return viaWasm(3) + 1;
}
function* step_9(x) {
  yield proxy.any + x;
}
function step_8(x) {
  this.value = step_9(x).next().value;
}
function step_7() {
  return new step_8(this.x).value;
}
function step_6(x) {
  return holder.value + x;
}
function step_5(...list) {
  return list.map(step_6)[0];
}
function step_4(x) {
  return step_5.apply(null, [x]) + 1;
}
function step_3(x) {
  return bound(x) + 1;
}
function step_2(x, missing, alsoMissing) {
  return step_3(x, "extra", "more") + (missing ?? alsoMissing ?? 1);
}
function step_1(x) {
  return step_2(x) & 255;
}
function step_0(rounds) {
  let x = 0;
  for (let i = 0; i < rounds; i++) x = step_1(x);
}

step_0(1000);
console.log("warm");
for (;;) step_0(1000);
