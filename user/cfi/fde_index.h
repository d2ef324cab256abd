/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the FDE for an address in .eh_frame or .debug_frame. */
#ifndef EHPROF_CFI_FDE_INDEX_H
#define EHPROF_CFI_FDE_INDEX_H

#include "cfi/cfi_table.h"
#include "cfi/eh_frame_parse.h"
#include "elf/block_cache.h"

/* An FDE with its CIE. */
struct fde_record {
	struct ehprof_cie cie;
	struct ehprof_fde fde;
};

struct fde_index;

/* Borrows @blocks. It reads nothing until the first lookup. */
struct fde_index *fde_index_new(struct block_cache *blocks,
				bool is_debug_frame);
void fde_index_free(struct fde_index *index);
void fde_index_trim(struct fde_index *index);

/*
 * Each of these three returns a record or NULL. The record is lent until the
 * next call, and only the start of its program has been read.
 */
const struct fde_record *fde_index_at(struct fde_index *index,
				      uint64_t address);
/* The first that ends above @address. @index may be NULL. */
const struct fde_record *fde_index_next(struct fde_index *index,
					uint64_t address);
/* Likewise from @position, which fde_index_search() gives and this moves on. */
const struct fde_record *fde_index_advance(struct fde_index *index,
					   size_t *position, uint64_t address);
size_t fde_index_search(struct fde_index *index, uint64_t address);

/* The most that the lent record takes in full, or 0 if all of it is read. */
size_t fde_index_full_size(const struct fde_index *index);
bool fde_index_read_full(struct fde_index *index);

#endif
