# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# Part of each module package's install script: loads the version that is now
# installed. The old one stays if a recording holds it; the reader copes with that.
if [ / -ef /proc/1/root ] &&
	installed=$(modinfo -F version ehprof 2>/dev/null) &&
	[ "$installed" != "$(cat /sys/module/ehprof/version 2>/dev/null)" ]; then
	was_running=false
	if [ -d /sys/module/ehprof ]; then
		if systemctl --quiet is-active ehprof.service 2>/dev/null; then
			was_running=true
			systemctl stop ehprof.service || true
		fi
		rmmod ehprof 2>/dev/null ||
			echo "ehprof: the old module is in use, and stays until the next boot" >&2
	fi
	modprobe ehprof || echo "ehprof: 'ehprof check' says why the module did not load" >&2
	if $was_running; then
		systemctl start ehprof.service || true
	fi
fi
