# SPDX-License-Identifier: GPL-2.0-or-later
# Writes the completion for bash, after parse.awk.

function offer(words) {
	return "mapfile -t COMPREPLY < <(compgen " words " -- \"$current\")"
}

function value_action(item) {
	if (choices(item))
		return offer("-W '" choices(item) "'") "; compopt +o default"
	if (value[item] == "DIR")
		return offer("-d") "; compopt +o default -o filenames"
	if (value[item] == "PID")
		return offer("-W \"$(cd /proc && echo [0-9]*)\"")
	return value[item] ~ /FILE|BASE/ ? ":" : "compopt +o default"
}

END {
	for (c = 1; c <= nr_commands; c++)
		commands = commands name[c] " "
	print "# Completes ehprof's commands and flags in bash.\n_ehprof() {"
	print "\tlocal current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}"
	print "\tlocal flags i\n\tCOMPREPLY=()"
	print "\tif ((COMP_CWORD == 1)) || [[ $previous == help ]]; then"
	print "\t\t" offer("-W '" commands "--help --version'")
	print "\t\tcompopt +o default\n\t\treturn\n\tfi"
	print "\tif [[ $previous == -- ]]; then\n\t\t" offer("-c") "\n\t\treturn\n\tfi"
	print "\tfor ((i = 2; i < COMP_CWORD; i++)); do"
	print "\t\t[[ ${COMP_WORDS[i]} == -- ]] && return\n\tdone"
	print "\tcase ${COMP_WORDS[1]} in"
	for (c = 1; c <= nr_commands; c++) {
		flags = "--help"
		print "\t" name[c] ")\n\t\tcase $previous in"
		for (i = 1; i <= nr_items; i++) {
			if (owner[i] != c || !is_flag(i) || word[i] == "help")
				continue
			flags = flags " --" word[i]
			pattern = (letter[i] ? "-" letter[i] "|" : "") "--" word[i]
			if (value[i])
				print "\t\t" pattern ") " value_action(i) "; return ;;"
		}
		print "\t\tesac\n\t\tflags='" flags "'\n\t\t;;"
	}
	print "\tesac\n\tif [[ $current == -* ]]; then"
	print "\t\t" offer("-W \"$flags\"") "\n\tfi\n}"
	print "complete -o default -F _ehprof ehprof"
}
