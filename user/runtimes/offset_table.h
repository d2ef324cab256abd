/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the runtimes' tables of offsets have in common. */
#ifndef EHPROF_RUNTIMES_OFFSET_TABLE_H
#define EHPROF_RUNTIMES_OFFSET_TABLE_H

#include "arch/arch_ops.h"

/* How structures are laid out. i386 alone aligns 64-bit fields to 4 bytes. */
enum data_model {
	MODEL_64,
	MODEL_32,
	MODEL_I386,
	NR_MODELS
};

/* A board's small reader runs no code of another model, and keeps only its own. */
#define KEEPS_ALL_MODELS (DECODES_OTHERS || __SIZEOF_POINTER__ == 8)
#define NR_KEPT_MODELS (KEEPS_ALL_MODELS ? NR_MODELS : 1)

/* Its place among those that are kept, or NR_MODELS if it has none. */
static inline enum data_model data_model_of(enum ehprof_isa isa)
{
	const struct ehprof_isa_info *info = ehprof_isa_info(isa);

	if (!info)
		return NR_MODELS;
	if (!KEEPS_ALL_MODELS)
		return info->word_size == 4 && isa != EHPROF_ISA_X86_32 ?
			       0 :
			       NR_MODELS;
	if (isa == EHPROF_ISA_X86_32)
		return MODEL_I386;
	return info->word_size == 8 ? MODEL_64 : MODEL_32;
}

/* A table of 16-bit rows has a column for each version, which its first row names. */
#define OFFSET_TABLE_VERSIONS 8

static inline bool
offset_table_choose(const uint16_t (*table)[OFFSET_TABLE_VERSIONS],
		    size_t nr_rows, uint64_t version, void *out)
{
	for (size_t column = 0; version && column < OFFSET_TABLE_VERSIONS;
	     column++) {
		if (table[0][column] != version)
			continue;
		for (size_t i = 0; i < nr_rows; i++)
			((uint16_t *)out)[i] = table[i][column];
		return true;
	}
	return false;
}

#endif
