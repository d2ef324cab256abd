# SPDX-License-Identifier: GPL-2.0-or-later
# Writes the completion for zsh, after parse.awk.

function value_action(item) {
	if (choices(item))
		return "(" choices(item) ")"
	if (value[item] == "DIR")
		return "_files -/"
	if (value[item] == "PID")
		return "_pids"
	return value[item] ~ /FILE|BASE/ ? "_files" : " "
}

function print_flag(item, flag,    about) {
	about = brief(item)
	gsub(/[][]/, "", about)
	about = "*" flag "[" about "]" (value[item] ? ":value:" value_action(item) : "")
	print "\t\t" single_quoted(about) " \\"
}

END {
	print "#compdef ehprof\n# Completes ehprof's commands and flags in zsh."
	print "local -a commands=("
	for (c = 1; c <= nr_commands; c++)
		print "\t" single_quoted(name[c] ":" summary[c])
	print ")\nif ((CURRENT == 2)); then\n\t_describe command commands\n\treturn\nfi"
	print "local end=${words[(i)--]}\nif ((end < CURRENT)); then"
	print "\tshift $end words\n\t((CURRENT -= end))\n\t_normal\n\treturn\nfi"
	print "shift words\n((CURRENT--))\ncase $words[1] in"
	for (c = 1; c <= nr_commands; c++) {
		print name[c] ")\n\t_arguments -s \\"
		for (i = 1; i <= nr_items; i++) {
			if (owner[i] != c || !is_flag(i))
				continue
			if (letter[i])
				print_flag(i, "-" letter[i])
			print_flag(i, "--" word[i])
		}
		print "\t\t'*:file:_files'\n\t;;"
	}
	print "esac"
}
