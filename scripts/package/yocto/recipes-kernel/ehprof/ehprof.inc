# SPDX-License-Identifier: GPL-2.0-or-later
# What the reader's and the module's recipes share.
LICENSE = "GPL-2.0-or-later"
LIC_FILES_CHKSUM = "file://LICENSE;md5=b234ee4d69f5fce4486a80fdaf4a4263"
COMPATIBLE_HOST = "(x86_64|i.86|aarch64|arm|mips|mipsel|riscv64)-.*linux.*"

PV = "${@oe.utils.read_file('${EHPROF_TREE}/VERSION')}"
FILESEXTRAPATHS:prepend := "${EHPROF_TREE}:"
EHPROF_PARTS = "LICENSE Makefile VERSION dkms include kmod mk preload scripts/package/service user"
SRC_URI = "${@' '.join('file://%s;subdir=ehprof' % part for part in d.getVar('EHPROF_PARTS').split())}"
S = "${WORKDIR}/ehprof"
