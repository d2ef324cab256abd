#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Profiles Debian's Python in a QEMU guest, with ehprof and with perf -g.
# The module is never loaded on this machine.
set -eu
cd "$(dirname "$0")/../.."

scripts/install-deps vm
echo "demo: building ehprof"
make -s -j"$(nproc)" user
out=build/demo
mkdir -p $out

# Both profilers get Debian's debug symbols, so only their unwinding differs.
echo "demo: profiling a running Python script in an emulated guest"
scripts/vm --share $out --package python3 --package python3.11-dbg \
	--package libc6-dbg --package linux-perf -- sh -ec "
	head -c 1 /dev/random >/dev/null # or Python's start waits for entropy
	mkfifo /tmp/ready
	python3 -I -S $PWD/scripts/demo_files/orders.py >/tmp/ready &
	read -r _ </tmp/ready
	ehprof record --no-dwarf -F 499 -d 4 -p \$! -o $PWD/$out/demo.pb.gz
	perf record -q -g -e cpu-clock -F 199 -p \$! -o /tmp/perf.data -- sleep 4
	kill \$!
	perf script -F ip,sym --no-inline -i /tmp/perf.data >$PWD/$out/perf.txt" </dev/null
build/ehprof report --format html -o $out/demo.html $out/demo.pb.gz
build/ehprof report --format folded -o $out/demo.folded $out/demo.pb.gz
/usr/bin/python3 scripts/demo_files/compare.py $out/demo.folded $out/perf.txt

cat <<END

The flame graph is $out/demo.html, and the profile $out/demo.pb.gz. Try:

    build/ehprof report $out/demo.pb.gz
    go tool pprof -top $out/demo.pb.gz
END
