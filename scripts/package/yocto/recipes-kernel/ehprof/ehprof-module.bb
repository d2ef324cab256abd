# SPDX-License-Identifier: GPL-2.0-or-later
# The module, packaged as kernel-module-ehprof.
SUMMARY = "Kernel module of the ehprof profiler"

require ehprof.inc

inherit module

EXTRA_OEMAKE += "-C ${STAGING_KERNEL_DIR} M=${S}/kmod"
MAKE_TARGETS = "modules"
MODULES_MODULE_SYMVERS_LOCATION = "kmod"
RPROVIDES:${PN} += "kernel-module-ehprof"
