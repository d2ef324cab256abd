# SPDX-License-Identifier: GPL-2.0-or-later
# Joins the parts of the page: a line "@include FILE" becomes that file of dir,
# without indentation, blank lines and lines that are only a comment. So no string
# in a part may span lines.

$1 != "@include" { print; next }

{
	while ((status = (getline line < (dir "/" $2))) > 0) {
		sub(/^\t+/, "", line)
		if (line != "" && line !~ /^\/\// && line !~ /^\/\*.*\*\/$/)
			print line
	}
	if (status < 0) {
		print "cannot read " dir "/" $2 > "/dev/stderr"
		exit 1
	}
}
