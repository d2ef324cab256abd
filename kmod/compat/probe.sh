#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Prints a header that says what the kernel offers, by compiling probes/*.c.
#
# Usage: probe.sh ARCH SYMVERS COMPILER [FLAG]...
#
# probes/NAME.c gives HAVE_NAME, 1 or 0. It is 1 if the file compiles and the
# kernel exports each symbol that the file names on an " * Exports:" line. A
# NAME that starts with x86_ or arm_ gives 0 on other architectures.
set -eu

arch=$1
symvers=$2
shift 2
probes=$(dirname "$0")/probes
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The kernel's own -Werror would turn a harmless warning into a lost feature.
compile() {
	source=$1
	shift
	"$@" -fsyntax-only -Wno-error -Werror=implicit-function-declaration \
		"$source"
}

exported() {
	sed -n 's/^ \* Exports: //p' "$1" | tr ' ' '\n' | while read -r name; do
		grep -q "[[:space:]]${name}[[:space:]]" "$symvers" || exit 1
	done
}

holds() {
	case ${1##*/} in
	"$arch"_*) ;;
	x86_* | arm_*) return 1 ;;
	esac
	exported "$1" || return
	# Many probes are only a list of exports.
	! grep -q '^#' "$1" || compile "$@" 2>/dev/null
}

probe() {
	found=0
	if holds "$@"; then
		found=1
	fi
	echo "#define HAVE_$(basename "$1" .c | tr '[:lower:]' '[:upper:]') $found"
}

if [ ! -s "$symvers" ]; then
	echo "ehprof: no $symvers: install the kernel's headers, or build the kernel" >&2
	exit 1
fi
if ! compile "$probes/../toolchain.c" "$@"; then
	echo "ehprof: '$1' cannot compile against this kernel's headers:" \
		"use the compiler that built the kernel, with CC= or CROSS_COMPILE=" >&2
	exit 1
fi

jobs=$(nproc 2>/dev/null || echo 1)
started=0
for file in "$probes"/*.c; do
	probe "$file" "$@" >"$work/$(basename "$file").h" &
	started=$((started + 1))
	[ $((started % jobs)) -ne 0 ] || wait
done
wait
echo "/* Written by compat/probe.sh. */"
cat "$work"/*.h
