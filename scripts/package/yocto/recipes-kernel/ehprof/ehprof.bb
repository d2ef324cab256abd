# SPDX-License-Identifier: GPL-2.0-or-later
# The reader and its service.
SUMMARY = "Continuous profiler that needs neither eBPF nor frame pointers"

require ehprof.inc

DEPENDS = "elfutils jansson protobuf-c protobuf-c-native zlib"
RRECOMMENDS:${PN} = "kernel-module-ehprof"

PACKAGECONFIG ??= ""
PACKAGECONFIG[curl] = "WITH_CURL=1,,curl"
PACKAGECONFIG[httpd] = "WITH_HTTPD=1,,libmicrohttpd"

inherit systemd update-rc.d

SYSTEMD_SERVICE:${PN} = "ehprof.service"
INITSCRIPT_NAME = "ehprof"
CONFFILES:${PN} = "${sysconfdir}/ehprof/ehprof.conf"
FILES:${PN} += "${nonarch_libdir}/modules-load.d ${nonarch_libdir}/ehprof"

EXTRA_OEMAKE = "MINIMAL=1 ${PACKAGECONFIG_CONFARGS} PREFIX=${prefix} \
    SYSCONFDIR=${sysconfdir} UNITDIR=${systemd_system_unitdir} \
    INIT_SCRIPT=${sysconfdir}/init.d/ehprof"

do_compile() {
    oe_runmake user
}

do_install() {
    oe_runmake DESTDIR=${D} install-reader install-config install-systemd install-init
}
