-- SPDX-License-Identifier: GPL-2.0-or-later
-- chain.lua MODE: spends CPU time below a known chain of calls, until it is killed.
local modes = {}

local function inner()
  local total = 0
  for number = 1, 20000 do total = total + number % 7 end
  return total
end

local object = {}
function object:middle()
  return inner() + 1
end

function outer()
  return object:middle() + 1
end

function modes.plain()
  outer()
end

-- Two coroutines deep. From 5.2 each has also yielded from within pcall().
local function endless(work)
  local function resumed()
    while true do
      coroutine.yield()
      work()
    end
  end
  return coroutine.wrap(_VERSION == "Lua 5.1" and resumed or function() pcall(resumed) end)
end
local second = endless(function() outer() end)
local first = endless(function() second() end)

function modes.coroutines()
  first()
end

-- gsub() has a large buffer on the C stack, and calls back.
local text = string.rep("some words ", 200)
function modes.callbacks()
  text:gsub("words ", function() outer() end)
end

-- Makes functions that take one another's place in memory.
local serial = 0
local function even(chunk) chunk(inner) end
local function odd(chunk) chunk(inner) end
function modes.reuse()
  serial = serial + 1
  local source = ("local inner = ...\nlocal function made_%d() for _ = 1, 40 do inner() end end made_%d()")
  local chunk = (loadstring or load)(source:format(serial, serial), "=chunk_" .. serial)
  if serial % 2 == 0 then even(chunk) else odd(chunk) end
  chunk = nil
  collectgarbage()
end

local mode = modes[MODE or arg[1]]
print("warm")
io.stdout:flush()
while true do mode() end
