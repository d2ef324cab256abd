/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers that perf and /proc give, as the unwinder takes them. */
#ifndef EHPROF_RECORDER_PERF_PERF_REGS_H
#define EHPROF_RECORDER_PERF_PERF_REGS_H

#include "ehprof/regs.h"

#define SYSTEM_CALL_WORDS 7 /* the number, and six arguments */

/* What differs between machines and kernels. */
struct perf_regs_format {
	uint64_t mask; /* for sample_regs_user; 0 if this CPU is unknown */
	uint64_t pointer_mask;
	/* The registers that hold stale values, for samples in each mode. */
	uint32_t stale_in_user, stale_in_kernel;
};

struct perf_regs_format perf_regs_format(void);
/* @values has one for each bit of the mask. False for a task that cannot be unwound. */
bool perf_regs_from_sample(const struct perf_regs_format *format,
			   const uint64_t *values, bool is_32_bit, bool in_user,
			   struct ehprof_regs *out);
/* Likewise from /proc/TID/syscall. @call is NULL outside a system call. */
bool perf_regs_from_wait(const struct perf_regs_format *format,
			 const uint64_t *call, uint64_t sp, uint64_t pc,
			 bool is_32_bit, struct ehprof_regs *out);

#endif
