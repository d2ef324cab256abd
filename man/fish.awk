# SPDX-License-Identifier: GPL-2.0-or-later
# Writes the completion for fish, after parse.awk.

function value_action(item) {
	if (choices(item))
		return " -x -a '" choices(item) "'"
	if (value[item] == "DIR")
		return " -x -a '(__fish_complete_directories)'"
	if (value[item] == "PID")
		return " -x -a '(__fish_complete_pids)'"
	return value[item] ~ /FILE|BASE/ ? " -r" : value[item] ? " -x" : ""
}

END {
	print "# Completes ehprof's commands and flags in fish."
	for (c = 1; c <= nr_commands; c++)
		print "complete -c ehprof -f -n __fish_use_subcommand -a " name[c] \
		      " -d " single_quoted(summary[c])
	for (i = 1; i <= nr_items; i++)
		if (is_flag(i))
			print "complete -c ehprof -n '__fish_seen_subcommand_from " \
			      name[owner[i]] "'" (letter[i] ? " -s " letter[i] : "") \
			      " -l " word[i] value_action(i) " -d " single_quoted(brief(i))
}
