// SPDX-License-Identifier: GPL-2.0-or-later
// Sleeps below a known chain of calls, for the given milliseconds at a time, in the
// main thread and in a worker.
const threads = require("worker_threads");

const cell = new Int32Array(new SharedArrayBuffer(4));

function inner(milliseconds) {
  Atomics.wait(cell, 0, 0, milliseconds);
}

function middle(milliseconds) {
  inner(milliseconds);
}

function outer(milliseconds) {
  for (;;) middle(milliseconds);
}

function inMain(milliseconds) {
  console.log("warm");
  outer(milliseconds);
}

function inWorker(milliseconds) {
  threads.parentPort.postMessage("ready");
  outer(milliseconds);
}

if (threads.isMainThread) {
  const workerData = Number(process.argv[2]);
  const worker = new threads.Worker(__filename, { workerData });
  globalThis.gc?.();
  worker.once("message", () => inMain(workerData));
} else {
  inWorker(threads.workerData);
}
