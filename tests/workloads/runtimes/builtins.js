// SPDX-License-Identifier: GPL-2.0-or-later
// Calls many of V8's builtins. It signals itself once it has run the given rounds.
class Point {
  constructor(x, ...rest) {
    this.x = x;
    this.rest = rest;
  }
  get twice() {
    return this.x * 2;
  }
}

function* count(limit) {
  for (let i = 0; i < limit; i++) yield i;
}

const bound = Math.max.bind(null, 1);
const proxy = new Proxy({ a: 1 }, { get: (target, key) => target[key] });

function round(seed) {
  const points = [...count(4)].map((x) => new Point((x * seed) % 7, x, seed));
  points.sort((a, b) => a.twice - b.twice);
  const names = new Map(points.map((point) => [`p${point.x}`, point]));
  const text = [...names.keys()].join("-");
  const copy = { ...points[0], text, [text.slice(1)]: proxy.a };
  let sum = bound.apply(null, points[1].rest) + Reflect.construct(Point, [1]).x;
  for (const key in copy) sum += key.charCodeAt(0) + (key < text);
  return sum + text.indexOf("3") + (points[2] instanceof Point) + 0.5 / sum;
}

for (let seed = 0; ; seed++) {
  if (seed === Number(process.argv[2])) process.kill(process.pid, "SIGUSR2");
  round(seed);
}
