// SPDX-License-Identifier: GPL-2.0-or-later
// Loads the same code again and again under new names, so that each generation takes
// the addresses of earlier ones, while it is collected, moved and deoptimized.
// Generation N is only ever called by phase_(N % 7), and starts at line N + 1.
// Arguments: the milliseconds of a generation, and the generations to a collection.
const vm = require("vm");

const [lifetime, collectEvery] = process.argv.slice(2).map(Number);
const phases = [...Array(7).keys()].map((n) =>
  vm.runInThisContext(`(function phase_${n}(f, end) { return f(end) + 1; })`),
);

function load(number) {
  const n = String(number).padStart(6, "0");
  const text = `(function (collect) { const scale = { by: 3 }; let kept = [];
    function inner_${n}(x) { for (let i = 0; i < 50; i++) x = (x * scale.by + i) % 997; return x; }
    function middle_${n}(x, i) { kept[i & 255] = { x }; return inner_${n}(x) + poke_${n}(i); }
    function poke_${n}(i) { return i % 5000 ? 0 : collect(scale, i); }
    return function outer_${n}(end) { let x = 1, i = 1;
      while (i % 64 || Date.now() < end) x = middle_${n}(x, i++) % 997;
      return x; };
  })`;
  const options = { filename: `generation_${n}.js`, lineOffset: number };
  return vm.runInThisContext(text, options)(collect);
}

// What optimized code took for a constant changes while that code is on the stack.
function collect(scale, i) {
  scale.by = i % 10000 ? 3.5 : 3;
  if (i % 20000 === 0 && collectEvery === 1) gc();
  return 0;
}

for (let number = 0; ; number++) {
  phases[number % 7](load(number), Date.now() + lifetime);
  if (number % collectEvery === 0) gc();
  if (number === 3) console.log("warm");
}
