#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Prints a header that says what the kernel offers, by the probes in probes.sh.
#
# Usage: probe.sh ARCH SYMVERS COMPILER [FLAG]...
set -eu

arch=$1
symvers=$2
shift 2
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The errors are read, so they must be plain and in English.
export LC_ALL=C GCC_COLORS=

# Boards' build systems pass -w, under which a call of a missing function compiles.
for word in "$@"; do
	shift
	[ "$word" = -w ] || set -- "$@" "$word"
done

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

define() {
	echo "#define HAVE_$(echo "$1" | tr '[:lower:]' '[:upper:]') $2" >"$work/$1.h"
}

exports() {
	if applies "$@"; then define "$1" 1; else define "$1" 0; fi
}

compiles() {
	name=$1
	printf '%s\n' "$2" >"$work/$name.absent"
	printf '%s\n' "$3" >"$work/$name.c"
	shift 3
	if applies "$name" "$@"; then to_compile="$to_compile $name"; else define "$name" 0; fi
}

# Compiles the probe named $1 with the command that follows.
answer() {
	name=$1
	shift
	if compile "$work/$name.c" "$@" 2>"$work/$name.log"; then
		define "$name" 1
	elif only_errors_about "$work/$name.log" "$(cat "$work/$name.absent")"; then
		define "$name" 0
	else
		cat "$work/$name.log" >&2
		echo "ehprof: the probe $name failed for another reason than the one it asks about:" \
			"use the compiler that built the kernel, or report this as a bug" >&2
		touch "$work/failed"
	fi
}

# A list that lacks the kernel's own symbols would answer 0 to every question.
if ! applies any kfree 2>/dev/null; then
	echo "ehprof: $symvers does not list the kernel's symbols:" \
		"install the kernel's headers, or build the kernel" >&2
	exit 1
fi
# This compiles against every kernel, so its failure means a broken toolchain.
printf '#include <linux/module.h>\nvoid *probe = THIS_MODULE;\n' >"$work/toolchain.c"
if ! compile "$work/toolchain.c" "$@"; then
	echo "ehprof: '$1' cannot compile against this kernel's headers:" \
		"use the compiler that built the kernel, with CC= or CROSS_COMPILE=" >&2
	exit 1
fi
printf 'int probe(void);\nint probe(void) { return no_kernel_has_this(); }\n' >"$work/lax.c"
if compile "$work/lax.c" "$@" 2>/dev/null; then
	echo "ehprof: '$1' accepts a call of a missing function, so no probe can be trusted:" \
		"build without the flag or the wrapper that hides all warnings" >&2
	exit 1
fi

to_compile=
# shellcheck source=kmod/compat/probes.sh
. "$here/probes.sh"

jobs=$(nproc 2>/dev/null || echo 1)
started=0
for each in $to_compile; do
	answer "$each" "$@" &
	started=$((started + 1))
	[ $((started % jobs)) -ne 0 ] || wait
done
wait
[ ! -e "$work/failed" ]
echo "/* Written by compat/probe.sh. */"
cat "$work"/*.h
