/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the dynamic linker's tables, and any symbols, tell about the code. */
#ifndef EHPROF_CFI_DERIVE_ENTRY_POINTS_H
#define EHPROF_CFI_DERIVE_ENTRY_POINTS_H

#include "elf/code_reader.h"

enum landmark {
	LANDMARK_FUNCTION,
	LANDMARK_POINTER, /* to a function, or to a label */
	LANDMARK_NO_RETURN, /* the GOT slot of a function such as abort() */
	NR_LANDMARKS
};

struct landmarks;

/* Borrows both. Each kind is read when it is first asked for. */
struct landmarks *landmarks_new(struct elf_file *obj, const struct code *code);
void landmarks_free(struct landmarks *marks);

/* Where the relocations end, which linkers put just before the code; or 0. */
uint32_t landmarks_code_start(const struct landmarks *marks);
/* The first of its kind at or above @address. */
bool landmarks_next(struct landmarks *marks, enum landmark kind,
		    uint32_t address, uint32_t *found);

#endif
