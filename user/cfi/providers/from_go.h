/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the two files that make Go's unwind rules share. */
#ifndef EHPROF_CFI_PROVIDERS_FROM_GO_H
#define EHPROF_CFI_PROVIDERS_FROM_GO_H

#include "cfi/cfi_provider.h"
#include "elf/go_pclntab.h"

#define MAX_SWITCH_BYTES 2048

enum go_role {
	ROLE_PLAIN,
	ROLE_ROOT, /* a stack starts here */
	ROLE_SWITCH, /* moves sp, but leaves the frame pointer alone */
	ROLE_TO_C,
	ROLE_FROM_C,
	ROLE_INJECTED, /* a signal handler made it look as if called */
	ROLE_CLONE,
	ROLE_LOST, /* moves sp in a way that is not known */
};

struct go_rules {
	struct elf_file *obj;
	struct go_pclntab *table;
	enum ehprof_isa isa;
	const struct ehprof_isa_info *abi;
};

/* The function whose rules are being made. */
struct go_job {
	const struct go_rules *go;
	struct rows *rows;
	struct go_function function;
	VEC(struct row) made;
	/* How far past the first growth of the frame each has happened. */
	unsigned int fp_saved_after, fp_set_after;
	int32_t frame_bytes; /* after that growth */
	uint8_t code[MAX_SWITCH_BYTES];
	size_t code_size;
};

static inline void go_save(struct row *row, unsigned int column, int32_t offset)
{
	row->saved |= 1u << column;
	row->offset[column] = offset;
}

struct row go_frame_row(const struct go_job *job, uint64_t address,
			int32_t size, bool fp_saved);
struct row go_fp_row(const struct go_job *job, uint64_t address, int32_t size);
uint64_t go_make_rows(struct go_job *job, bool by_fp);
void go_add_rows(struct go_job *job, uint64_t start, uint64_t end,
		 unsigned int flags);
void go_add_switches(struct go_job *job, enum go_role role);

#endif
