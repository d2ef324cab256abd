/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes the rows of one Go function, from the size of its frame at each pc. */
#ifndef EHPROF_CFI_PROVIDERS_GO_ROWS_H
#define EHPROF_CFI_PROVIDERS_GO_ROWS_H

#include "cfi/cfi_provider.h"
#include "elf/go_pclntab.h"

#define MAX_SWITCH_BYTES 2048
#define MAX_FILLER_BYTES 256

enum go_role {
	ROLE_PLAIN,
	ROLE_ROOT, /* a stack starts here */
	ROLE_SWITCH, /* moves sp, but leaves the frame pointer alone */
	ROLE_TO_C,
	ROLE_FROM_C,
	ROLE_INJECTED, /* a signal handler made it look as if called */
	ROLE_CLONE,
	ROLE_LOST, /* moves sp in a way that is not known */
	NR_ROLES
};

enum go_fp_slot {
	FP_NOT_SAVED,
	FP_BELOW_RETURN_ADDRESS,
	FP_BELOW_FRAME,
};

struct go_job;

/* What Go does on one instruction set. */
struct go_arch {
	uint8_t code_align;
	enum go_fp_slot fp_slot;
	/* Each adds the rules of the functions with that role, if they are known. */
	void (*add_switch[NR_ROLES])(struct go_job *job);
};

struct go_rules {
	struct elf_file *elf;
	struct go_pclntab *table;
	const struct ehprof_isa_info *isa;
	const struct go_arch *arch;
};

/* The function whose rules are being made. */
struct go_job {
	const struct go_rules *go;
	struct cfi_writer *out;
	struct go_function function;
	VEC(struct row) made;
	/* How far past the first growth of the frame each has happened. */
	unsigned int fp_saved_after, fp_set_after;
	int32_t frame_bytes; /* after that growth */
	uint8_t code[MAX_SWITCH_BYTES];
	size_t code_size;
};

/* A frame of @size bytes, not counting what a call pushes. */
struct row go_rows_frame(const struct go_job *job, uint64_t address,
			 int32_t size, bool fp_saved);
/* The same frame, with its CFA relative to the frame pointer. */
struct row go_rows_frame_by_fp(const struct go_job *job, uint64_t address,
			       int32_t size);
/* Fills @job->made, and returns where those rows end. */
uint64_t go_rows_make(struct go_job *job, bool by_fp);
/* Hands over the rows made, from @start up to @end. */
void go_rows_add(struct go_job *job, uint64_t start, uint64_t end,
		 unsigned int flags);

#endif
