/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the decoders of MIPS32 and MIPS16e share. */
#ifndef EHPROF_ARCH_MIPS_DECODE_H
#define EHPROF_ARCH_MIPS_DECODE_H

#include "arch/insn.h"

enum mips_register {
	MIPS_ZERO = 0,
	MIPS_V0 = 2,
	MIPS_A0 = 4,
	MIPS_A1 = 5,
	MIPS_T0 = 8,
	MIPS_T7 = 15,
	MIPS_S0 = 16,
	MIPS_S1 = 17,
	MIPS_T8 = 24,
	MIPS_T9 = 25,
	MIPS_GP = 28,
	MIPS_SP = 29,
	MIPS_S8 = 30,
	MIPS_RA = 31,
};

/* @address has bit 0 set. */
void mips16_decode(struct code_reader *code, uint32_t address,
		   struct insn *insn);
/* Whether the code at the even @address works out gp, as only an entry does. */
bool mips16_sets_gp(struct code_reader *code, uint32_t address);
bool mips16_saves(struct code_reader *code, uint32_t address);

#endif
