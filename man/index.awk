# SPDX-License-Identifier: GPL-2.0-or-later
# Fills in ehprof.1.in, after parse.awk.

END {
	while ((getline line <template) > 0) {
		sub(/@VERSION@/, version, line)
		sub(/@DATE@/, date, line)
		if (line != "@COMMANDS@") {
			print line
			continue
		}
		for (c = 1; c <= nr_commands; c++)
			print ".TP\n.BR ehprof\\-" name[c] " (1)\n" roff(summary[c])
	}
}
