# SPDX-License-Identifier: GPL-2.0-or-later
"""chain_wasm.py SECONDS perfmap|jitdump: a known chain of calls in wasmtime."""

import sys
import time

import wasmtime
from wasmtime import _ffi

TEXT = """
(module
  (func $inner (param $value i32) (result i32) (local $i i32)
    (loop $again
      (local.set $value (i32.add (i32.mul (local.get $value) (i32.const 31))
                                 (local.get $i)))
      (local.set $i (i32.add (local.get $i) (i32.const 1)))
      (br_if $again (i32.lt_u (local.get $i) (i32.const 50000000))))
    (local.get $value))
  (func $middle (param i32) (result i32)
    (i32.xor (call $inner (local.get 0)) (i32.const 1)))
  (func $outer (export "outer") (param i32) (result i32)
    (i32.add (call $middle (local.get 0)) (i32.const 1))))
"""
STRATEGIES = {"jitdump": 1, "perfmap": 3}

config = wasmtime.Config()
_ffi.wasmtime_config_profiler_set(config.ptr(), STRATEGIES[sys.argv[2]])
store = wasmtime.Store(wasmtime.Engine(config))
module = wasmtime.Module(store.engine, TEXT)
outer = wasmtime.Instance(store, module, []).exports(store)["outer"]
print("warm", flush=True)
end = time.monotonic() + int(sys.argv[1])
while time.monotonic() < end:
    outer(store, 1)
