-- SPDX-License-Identifier: GPL-2.0-or-later
-- reload.lua [SECONDS]: loads a chunk of one name and size that often. Each calls spin()
-- on an even or an odd line.
function spin()
  local stop = os.clock() + (seconds or 0)
  while os.clock() < stop do for _ = 1, 100000 do end end
end
function even(chunk) chunk() end
function odd(chunk) chunk() end

local texts = {}
for line = 2, 41 do
  texts[line] = ("\n"):rep(line - 1) .. "spin()" .. ("\n"):rep(50 - line)
end

-- The first rounds are short, and let the allocator settle.
for serial = 0, math.huge do
  if serial == 200 then seconds = arg[1] or 0.1 print("warm") io.stdout:flush() end
  local line = math.floor(serial * (serial + 1) / 2) % 40 + 2
  local chunk = (loadstring or load)(texts[line], "=chunk")
  if line % 2 == 0 then even(chunk) else odd(chunk) end
  chunk = nil
  collectgarbage()
end
