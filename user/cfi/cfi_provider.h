/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a provider of unwind rules supplies, and what it is given. */
#ifndef EHPROF_CFI_CFI_PROVIDER_H
#define EHPROF_CFI_CFI_PROVIDER_H

#include "arch/arch_ops.h"
#include "cfi/cfi_writer.h"
#include "cfi/exidx_index.h"

/* One binary, and the indexes that its providers share. */
struct cfi_context {
	struct elf_file *elf;
	const struct elf_file_info *info;
	const struct ehprof_isa_info *isa;
	const struct arch_ops *arch;
	struct block_cache blocks;
	struct fde_index *eh_frame, *debug_frame;
	struct exidx_index exidx;
};

/*
 * To add a provider, fill this in, in providers/from_NAME.c, and list it in
 * unwind_tables.c below those that are more trustworthy. If users should see
 * its share of the code apart, add an enum rule_origin for it too.
 *
 * Only @origin and @cover are required. The file is attached during every call
 * but @trim and @close.
 */
struct cfi_provider {
	enum rule_origin origin;
	enum ehprof_isa only_isa; /* if it is written for just one */
	/*
	 * Called when first needed. Returns the state for the other calls, or NULL
	 * if it has nothing for this file. Without it, the state is @context.
	 */
	void *(*open)(struct cfi_context *context);
	void (*close)(void *state);
	/* Frees whatever can be computed again. */
	void (*trim)(void *state);
	/*
	 * Shrinks the file offsets that a table is about to be built for, if rules
	 * are costly. The ranges given for two offsets must be equal or apart. It
	 * is called only if the better providers leave a gap in them.
	 */
	void (*narrow)(void *state, uint64_t file_offset, uint64_t *start,
		       uint64_t *end);
	/*
	 * Adds rules for executable bytes that no better provider covers and that
	 * are not just padding. The range is at most 256 KiB, and may start or
	 * end inside a function. The rules must not depend on earlier calls.
	 */
	void (*cover)(void *state, uint64_t start, uint64_t end,
		      struct cfi_writer *out);
	/* Gives the start of the function around @address. */
	bool (*function_at)(void *state, uint64_t address, uint64_t *start);
};

/* The first FDE of .eh_frame or .debug_frame that ends above @address. */
static inline bool cfi_next_fde(const struct cfi_context *context,
				uint64_t address, uint64_t *start,
				uint64_t *end)
{
	const struct fde_record *first =
		fde_index_next(context->eh_frame, address);
	const struct fde_record *other =
		fde_index_next(context->debug_frame, address);

	if (!first || (other && other->fde.start < first->fde.start))
		first = other;
	if (first) {
		*start = first->fde.start;
		*end = first->fde.start + first->fde.size;
	}
	return first;
}

#endif
