# SPDX-License-Identifier: GPL-2.0-or-later
# Defines methods of one name and size, which call spin on an even or an odd line.
def spin
  number = 0
  number += 1 while number < $rounds
end

def even() made end
def odd() made end

# The first rounds are short, and let the allocator settle.
$rounds = 0
(0..).each do |serial|
  $stdout.syswrite "warm\n" if serial == 50
  $rounds = 8_000_000 if serial == 50
  line = serial * (serial + 1) / 2 % 40 + 2
  eval "def made#{"\n" * (line - 1)}spin#{"\n" * (50 - line)}end", nil, "chunk"
  line.even? ? even : odd
  Object.remove_method(:made)
  GC.start
  GC.compact if serial % 8 == 7
end
