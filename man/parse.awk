# SPDX-License-Identifier: GPL-2.0-or-later
# Reads each command's --help, for the scripts that write manuals and completions.
#
# Command C of nr_commands has name[C] and summary[C]. Item I of nr_items has
# owner[I], text[I] and a kind[I]: usage, prose, break, heading, example, flag,
# or twin for a flag that the text only implies. Those two also have letter[I],
# word[I] and value[I].

function add(new_kind, new_text) {
	kind[++nr_items] = new_kind
	text[nr_items] = new_text
	owner[nr_items] = nr_commands
}

function trim(line) {
	sub(/^ +/, "", line)
	return line
}

function add_flag(line,    gap, spec) {
	gap = index(line "  ", "  ")
	spec = substr(line, 1, gap - 1)
	add("flag", trim(substr(line, gap)))
	if (spec ~ /^-[A-Za-z]/) {
		letter[nr_items] = substr(spec, 2, 1)
		sub(/^-.,? ?/, "", spec)
	}
	if (match(spec, /^--[a-z0-9-]+/)) {
		word[nr_items] = substr(spec, 3, RLENGTH - 2)
		spec = substr(spec, RLENGTH + 1)
	}
	value[nr_items] = trim(spec)
	if (twin_prefix)
		twin_of[nr_items] = twin_prefix
}

# The words that a flag takes, if its text starts with a list such as "a, b or c".
function choices(item,    list) {
	list = text[item]
	gsub(/ \([^)]*\)/, "", list)
	if (!value[item] || !match(list, /^[a-z-]+(, [a-z-]+)*,? or [a-z-]+/))
		return ""
	list = substr(list, 1, RLENGTH)
	sub(/,? or an?$/, "", list)
	gsub(/,? or |, /, " ", list)
	return list
}

function is_flag(item) {
	return kind[item] == "flag" || kind[item] == "twin"
}

# A flag's text up to the end of its first clause.
function brief(item,    line) {
	line = text[item]
	sub(/(;| \(default).*/, "", line)
	return line
}

function single_quoted(line) {
	gsub(/'/, "'\"'\"'", line)
	return "'" line "'"
}

function roff(line,    out, i, c) {
	for (i = 1; i <= length(line); i++) {
		c = substr(line, i, 1)
		out = out (c == "\\" ? "\\e" : c == "-" ? "\\-" : c == "'" ? "\\(aq" : c)
	}
	return (out ~ /^\./ ? "\\&" : "") out
}

FNR == 1 {
	name[++nr_commands] = $3
	heading = twin_prefix = ""
}

/^(Usage:| +or:) / || kind[nr_items] == "usage" && /^ +ehprof / {
	add("usage", substr($0, index($0, "ehprof ")))
	next
}

/^$/ {
	add("break", "")
	next
}

kind[nr_items] == "break" && /^[A-Z].*:$/ {
	heading = substr($0, 1, length($0) - 1)
	add("heading", heading)
	twin_prefix = ""
	if (match(heading, /--[a-z]+- in front/))
		twin_prefix = substr(heading, RSTART + 2, RLENGTH - 11)
	next
}

heading ~ /^Example/ && /^ / {
	add("example", substr($0, 3))
	next
}

/^  (    )?--?[A-Za-z]/ {
	add_flag(trim($0))
	next
}

kind[nr_items] == "flag" && /^       / {
	text[nr_items] = trim(text[nr_items] " " trim($0))
	next
}

{
	add("prose", $0)
	if (summary[nr_commands] !~ /\.( |$)/)
		summary[nr_commands] = trim(summary[nr_commands] " " $0)
}

END {
	for (c = 1; c <= nr_commands; c++) {
		sub(/\.( .*)?$/, "", summary[c])
		summary[c] = tolower(substr(summary[c], 1, 1)) substr(summary[c], 2)
	}
	for (i = 1; i <= nr_items; i++) {
		if (!(i in twin_of))
			continue
		add("twin", text[i])
		owner[nr_items] = owner[i]
		value[nr_items] = value[i]
		word[nr_items] = twin_of[i] substr(word[i], index(word[i], "-") + 1)
	}
}
