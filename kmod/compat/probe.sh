#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Prints a header that says what the kernel offers, by compiling probes/*.c.
#
# Usage: probe.sh ARCH SYMVERS COMPILER [FLAG]...
#
# probes/NAME.c gives HAVE_NAME, 1 or 0, by two lines of its first comment:
#
#   Exports: SYMBOL...  Optional. 0 unless the kernel exports each of these.
#   Absent: PATTERN     The file is compiled, after headers.h. 0 if every error
#                       matches this extended regular expression.
#
# Any other failure stops the build, since a wrong 0 can give wrong stacks. A probe
# with nothing to compile is a line of probes/exports.sh, and one with a single line
# of C is in probes/one_line.sh. A NAME that starts with x86_, arm_ or mips_ gives 0
# on other architectures.
set -eu

arch=$1
symvers=$2
shift 2
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The errors are read, so they must be plain and in English.
export LC_ALL=C GCC_COLORS=

# The kernel's own -Werror would turn a harmless warning into an error.
compile() {
	source=$1
	shift
	"$@" -fsyntax-only -Wno-error -Werror=implicit-function-declaration \
		-include "$here/headers.h" "$source"
}

# Whether the probe named $1 is for this architecture, and the other words are exported.
applies() {
	case $1 in
	"$arch"_*) ;;
	x86_* | arm_* | arm64_* | mips_*) return 1 ;;
	esac
	shift
	for symbol in "$@"; do
		grep -q "[[:space:]]${symbol}[[:space:]]" "$symvers" || return 1
	done
}

# Whether the output in $1 has errors, and only such as match $2.
only_errors_about() {
	sed -n 's/^.*error: //p' "$1" >"$1.errors"
	[ -s "$1.errors" ] && ! grep -Eqv "$2" "$1.errors"
}

# Prints 1 or 0, or fails.
answer() {
	log=$work/${1##*/}.log
	absent=$(sed -n 's/^ \* Absent: //p' "$1")
	# shellcheck disable=SC2046 # a list of names
	if ! applies "${1##*/}" $(sed -n 's/^ \* Exports: //p' "$1"); then
		echo 0
	elif compile "$@" 2>"$log"; then
		echo 1
	elif only_errors_about "$log" "$absent"; then
		echo 0
	else
		cat "$log" >&2
		echo "ehprof: $1 failed for another reason than the one it asks about:" \
			"use the compiler that built the kernel, or report this as a bug" >&2
		return 1
	fi
}

define() {
	echo "#define HAVE_$(echo "$1" | tr '[:lower:]' '[:upper:]') $2" >"$work/$1.h"
}

probe() {
	if found=$(answer "$@"); then
		define "$(basename "$1" .c)" "$found"
	else
		touch "$work/failed"
	fi
}

# A list that lacks the kernel's own symbols would answer 0 to every question.
if ! applies any kfree 2>/dev/null; then
	echo "ehprof: $symvers does not list the kernel's symbols:" \
		"install the kernel's headers, or build the kernel" >&2
	exit 1
fi
if ! compile "$here/toolchain.c" "$@"; then
	echo "ehprof: '$1' cannot compile against this kernel's headers:" \
		"use the compiler that built the kernel, with CC= or CROSS_COMPILE=" >&2
	exit 1
fi

exports() {
	if applies "$@"; then define "$1" 1; else define "$1" 0; fi
}
# shellcheck source=kmod/compat/probes/exports.sh
. "$here/probes/exports.sh"

compiles() {
	printf '/*\n * Absent: %s\n */\n%s\n' "$2" "$3" >"$work/$1.c"
}
# shellcheck source=kmod/compat/probes/one_line.sh
. "$here/probes/one_line.sh"

jobs=$(nproc 2>/dev/null || echo 1)
started=0
for file in "$here"/probes/*.c "$work"/*.c; do
	probe "$file" "$@" &
	started=$((started + 1))
	[ $((started % jobs)) -ne 0 ] || wait
done
wait
[ ! -e "$work/failed" ]
echo "/* Written by compat/probe.sh. */"
cat "$work"/*.h
