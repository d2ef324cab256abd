#!/vm/busybox/busybox sh
# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=dash
# A guest's first process: builds the root on a tmpfs and hands over to the agent.
set -e
/vm/busybox/busybox --install -s /vm/busybox
export PATH=/vm/busybox

mkdir -p /new /proc
mount -t proc proc /proc
mount -t tmpfs -o mode=755,size=90% root /new
cd /new
mkdir -p dev proc sys run tmp host
chmod 1777 tmp
mount -t devtmpfs dev dev
exec >dev/console 2>&1
mount -t proc proc proc
mount -t sysfs sys sys
mkdir dev/pts dev/shm
mount -t devpts pts dev/pts
mount -t tmpfs shm dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

mount_9p() {
	mkdir -p "/new$2"
	mount -t 9p -o "trans=virtio,version=9p2000.L,msize=262144,$3" "$1" "/new$2"
}

# Shows the host's folder $1 at $2, read-only.
show() {
	mkdir -p "/new$2"
	mount -o bind "/new/host$1" "/new$2"
}

# shellcheck source=/dev/null # written by boot.py for this guest
. /setup
cp -a /vm .
cp -a /files/. .

until port=$(ls dev/vport* 2>/dev/null); do
	sleep 0.05
done
export HOME=/root LANG=C.UTF-8
export PATH=/vm/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/vm/busybox
exec /vm/busybox/switch_root /new /vm/agent "/$port"
