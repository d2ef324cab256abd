/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Capstone, in memory only while somebody needs it. */
#ifndef EHPROF_ARCH_CAPSTONE_DECODER_H
#define EHPROF_ARCH_CAPSTONE_DECODER_H

#include <capstone/capstone.h>

#include "arch/insn.h"

enum dialect {
	DIALECT_X86_64,
	DIALECT_X86_32,
	DIALECT_ARM64,
	DIALECT_ARM,
	DIALECT_THUMB,
	NR_DIALECTS
};

/* False if the library is missing; otherwise pair it with a put. */
bool capstone_get(void);
void capstone_put(void);

typedef void translate_fn(const cs_insn *from, struct insn *insn);

/*
 * If @bytes start with an instruction, gives @insn its size and FLOW_NEXT, and
 * has @translate, if any, do the rest.
 */
bool capstone_decode(enum dialect dialect, const uint8_t *bytes, size_t size,
		     uint32_t address, translate_fn *translate,
		     struct insn *insn);

#endif
