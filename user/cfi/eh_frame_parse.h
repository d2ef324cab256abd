/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses the CIEs and FDEs of a file. The unwinder reads only what cfi_writer.c writes. */
#ifndef EHPROF_CFI_EH_FRAME_PARSE_H
#define EHPROF_CFI_EH_FRAME_PARSE_H

#include "ehprof/unwind/cfi.h"

struct ehprof_fde {
	struct ehprof_cursor program;
	u64 start, size;
};

/* In these, a place in memory plus @bias is its address in the program. */
u64 ehprof_pointer_take(struct ehprof_cursor *cur, u8 encoding, u8 word,
			u64 bias);
bool ehprof_cie_parse(struct ehprof_cursor *body, u8 word, u64 bias,
		      struct ehprof_cie *cie);
bool ehprof_fde_parse(struct ehprof_cursor *body, const struct ehprof_cie *cie,
		      u64 bias, struct ehprof_fde *fde);

#endif
