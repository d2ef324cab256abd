# SPDX-License-Identifier: GPL-2.0-or-later
# Calls spin in many ways, on a second thread. It first writes to "expected" what Ruby
# itself says of the callers: for each way a line of name:line, outermost first.
$report = File.open("expected", "w")

def describe(places)
  # A method in C has the place of its caller. From 3.4 a label has its class.
  places.reverse.map do |place|
    name = place.label.sub(/[\w:]+[#.](?=[^ ]+\z)/, "")
    "#{name}:#{place.path == __FILE__ && !IN_C.include?(name) ? place.lineno : 0}"
  end.join(";")
end
IN_C = %w[each_char new gsub].freeze

def spin
  $report&.puts describe(caller_locations(1))
  total = number = 0
  total += (number += 1) % 7 while number < 100_000
end

class Middle
  def initialize
    inner
  end

  def inner
    spin
  end

  def a_name_that_is_too_long_to_lie_inside_its_own_string_object
    spin
  end
end

def rescuing
  raise "no"
rescue RuntimeError
  spin
end

def recurse(depth)
  depth.zero? ? spin : recurse(depth - 1)
end

eval "def long\n#{"x = [1, 2].size\n" * 300}spin\nend", binding, __FILE__, 1000

def outer
  Middle.new.a_name_that_is_too_long_to_lie_inside_its_own_string_object
  "a".each_char { spin }
  "a".gsub(/a/) { spin }
  -> { spin }.call
  rescuing if RUBY_VERSION < "3.4" # later backtraces leave out a rescue's frame
  recurse(3)
  long
  Fiber.new { spin }.resume
end

worker = Thread.new do
  while true
    outer
    next unless $report

    $report.close
    $report = nil
    puts "warm"
    $stdout.flush
  end
end
worker.join
