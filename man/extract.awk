# SPDX-License-Identifier: GPL-2.0-or-later
# Prints the string `help` of a preprocessed C file.

/^static const char help\[\]/ { inside = 1 }

inside {
	for (i = 1; i <= length($0); i++) {
		c = substr($0, i, 1)
		if (c == "\"") {
			quoted = !quoted
		} else if (quoted && c == "\\") {
			c = substr($0, ++i, 1)
			text = text (c == "n" ? "\n" : c)
		} else if (quoted) {
			text = text c
		} else if (c == ";") {
			inside = 0
		}
	}
}

END {
	printf "%s", text
	exit text !~ /^Usage: /
}
