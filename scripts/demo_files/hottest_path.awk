# SPDX-License-Identifier: GPL-2.0-or-later
# Reads folded text, and follows the widest callee down to a share of 2%.
{
	count = $NF
	total += count
	sub(/ [0-9]+$/, "")
	path = ""
	depth = split($0, frames, ";")
	for (i = 1; i <= depth; i++) {
		width[path, frames[i]] += count
		if (!(path in widest) || width[path, frames[i]] > width[path, widest[path]])
			widest[path] = frames[i]
		path = path ";" frames[i]
	}
}

END {
	for (path = ""; path in widest; path = path ";" name) {
		name = widest[path]
		share = 100 * width[path, name] / total
		if (share < 2)
			break
		printf "    %5.1f%%  %.70s\n", share, name
	}
}
