# SPDX-License-Identifier: GPL-2.0-or-later
# Keeps the standard library's pure-Ruby text tools busy until it is killed.
require "csv"
require "erb"
require "pp"
require "shellwords"

LINES = File.readlines($LOADED_FEATURES.grep(/shellwords/).first).first(80)
ROWS = LINES.map(&:split)

$stdout.syswrite "warm\n"
loop do
  CSV.parse(CSV.generate { |table| ROWS.each { |row| table << row } })
  ROWS.pretty_inspect
  ERB.new("<% ROWS.each do |row| %><%= row.shelljoin %><% end %>\n" * 2).result
end
