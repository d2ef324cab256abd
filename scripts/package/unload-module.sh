# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# Part of each module package's removal script: unloads the module once the
# running kernel has no file for it.
if [ / -ef /proc/1/root ] &&
	[ -d /sys/module/ehprof ] && ! modinfo -F version ehprof >/dev/null 2>&1; then
	systemctl stop ehprof.service 2>/dev/null || true
	rmmod ehprof 2>/dev/null ||
		echo "ehprof: the module is in use, and stays until the next boot" >&2
fi
