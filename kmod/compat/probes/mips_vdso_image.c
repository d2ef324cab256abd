// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The vDSO of MIPS is an ELF image, and not just two trampolines.
 *
 * Absent: vdso
 */
#include <asm/abi.h>

int size = sizeof(((struct mips_abi *)0)->vdso);
