-- SPDX-License-Identifier: GPL-2.0-or-later
-- shapes.lua: calls spin() in many ways. It first writes to "expected" what Lua itself
-- says of the callers: for each way a line of name:first line:line, outermost first.
local report = assert(io.open("expected", "w"))

local function describe(thread, first_level)
  local frames = {}
  for level = first_level, 200 do
    local info = thread and debug.getinfo(thread, level, "nSl") or
                 not thread and debug.getinfo(level, "nSl")
    if not info then break end
    local name = info.name ~= "?" and info.namewhat ~= "metamethod" and info.name
    if name == "integer index" then name = nil end
    if name == "(for generator)" then name = "for iterator" end
    if info.what == "main" then
      name = "main chunk"
    elseif info.what == "Lua" then
      name = name or ("<shapes.lua:%d>"):format(info.linedefined)
    end
    if name and info.what ~= "tail" then
      local lines = info.what == "C" and "0:0" or info.linedefined .. ":" .. info.currentline
      table.insert(frames, 1, name .. ":" .. lines)
    end
  end
  return table.concat(frames, ";")
end

local resumers
local function spin()
  if report then report:write(resumers or "", describe(nil, 3), "\n") end
  local total = 0
  for number = 1, 30000 do total = total + number % 7 end
end

function global() spin() end
local function by_local() spin() end
local function by_upvalue() spin() end
local function tail_called() spin() end
local function tail_calls() return tail_called() end
local t = { field = function() spin() end, inner = {} }
function t:method() spin() end
function t.inner.nested(...) spin() end
t[1] = function() spin() end
local lazy = setmetatable({}, { __index = function() spin() end })
local function once(_, done)
  if not done then
    spin()
    return true
  end
end
local function recurse(depth)
  if depth == 0 then spin() else recurse(depth - 1) end
end
local function in_coroutine() spin() end

local function closures(x)
  local function capture() by_upvalue() end
  capture(function() return x end)
end

local function with_closure_argument()
  global(function() return lazy, t end)
end

local function all()
  local here = by_local
  global()
  here(1, #t > 0 and 2 or 3)
  t.field()
  t:method()
  t.inner.nested(1, 2, { 3 })
  t[1]()
  -- 5.1 takes this for a call of "here".
  if _VERSION ~= "Lua 5.1" then (#t > 0 and global or here)() end
  tail_calls()
  closures()
  with_closure_argument()
  pcall(by_local)
  table.sort({ 1, 2 }, function() spin() end)
  string.gsub("a", "a", function() spin() end)
  local _ = lazy.missing
  for _ in once do end
  recurse(5)
  local wrapped = coroutine.wrap(function() in_coroutine() end)
  resumers = report and describe(nil, 2) .. ";wrapped:0:0;"; wrapped()
  resumers = nil
end

while true do
  all()
  if report then
    report:close()
    report = nil
    print("warm")
    io.stdout:flush()
  end
end
