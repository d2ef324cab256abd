/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one x86 instruction does, whatever its neighbours are. */
#ifndef EHPROF_ARCH_X86_EFFECTS_H
#define EHPROF_ARCH_X86_EFFECTS_H

#include "arch/insn.h"
#include "arch/x86_encoding.h"

/* One instruction, on its way from @from to @insn. */
struct x86_translation {
	uint8_t word; /* 8 or 4 bytes */
	uint32_t next; /* the address after it */
	struct x86_encoding from;
	struct insn *insn;
};

void x86_translate(const struct x86_translation *t);

/* These make the instruction a push, of @reg or NO_REG, and so on. */
void x86_push(const struct x86_translation *t, uint8_t reg, int words);
void x86_return(const struct x86_translation *t, uint16_t argument_bytes);
void x86_system_call(const struct x86_translation *t);

#endif
