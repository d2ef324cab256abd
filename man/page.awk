# SPDX-License-Identifier: GPL-2.0-or-later
# Writes one command's manual page, after parse.awk.

function enter(title) {
	if (title != section) {
		print ".SH " title
		fresh = 1
	}
	section = title
}

function print_flag(item,    tag) {
	if (letter[item])
		tag = "\\fB\\-" letter[item] "\\fR" (word[item] ? ", " : "")
	if (word[item])
		tag = tag "\\fB" roff("--" word[item]) "\\fR"
	if (value[item])
		tag = tag " \\fI" roff(value[item]) "\\fR"
	print ".TP\n" tag "\n" roff(text[item])
}

function print_item(item,    first) {
	first = kind[item - 1] != kind[item]
	if (kind[item] == "usage") {
		enter("SYNOPSIS")
		print (first ? "" : ".br\n") roff(text[item])
	} else if (kind[item] == "heading" && text[item] ~ /^Example/) {
		enter("EXAMPLES")
	} else if (kind[item] == "heading") {
		enter("OPTIONS")
		if (text[item] != "Options")
			print ".SS " roff(text[item])
		fresh = 1
		return
	} else if (kind[item] == "flag") {
		enter("OPTIONS")
		print_flag(item)
	} else if (kind[item] == "example") {
		print (first ? ".nf\n" : "") roff(text[item])
		if (kind[item + 1] != "example")
			print ".fi"
	} else if (kind[item] == "prose") {
		if (section == "SYNOPSIS")
			enter("DESCRIPTION")
		if (first && !fresh)
			print ".PP"
		else if (text[item] ~ /^ .*[^ ]  /)
			print ".br"
		print roff(trim(text[item]))
	}
	fresh = 0
}

END {
	printf ".TH EHPROF-%s 1 %s \"ehprof %s\"\n", toupper(name[1]), date, version
	print ".nh\n.ad l"
	enter("NAME")
	print "ehprof\\-" name[1] " \\- " roff(summary[1])
	for (i = 1; i <= nr_items; i++)
		print_item(i)
	enter("SEE ALSO")
	print ".BR ehprof (1)"
}
