# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh
# Sourced at the top of the tree: puts the tools of deps/python.txt first on PATH.

venv=${EHPROF_CACHE:-$HOME/.cache/ehprof}/python-$(cksum <scripts/deps/python.txt | cut -d' ' -f1)
mkdir -p "$(dirname "$venv")"
(
	flock 9
	[ ! -e "$venv/.whole" ] || exit 0
	echo "installing Python tools into $venv" >&2
	/usr/bin/python3 -m venv --clear --system-site-packages "$venv"
	"$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check \
		-r scripts/deps/python.txt
	touch "$venv/.whole"
) 9>"$venv.lock"
export PATH="$venv/bin:/usr/lib/ccache:$PATH"
