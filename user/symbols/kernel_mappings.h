/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the running kernel and its modules lie, and their build ids. */
#ifndef EHPROF_SYMBOLS_KERNEL_MAPPINGS_H
#define EHPROF_SYMBOLS_KERNEL_MAPPINGS_H

#include "ehprof/ioctl.h"
#include "profile/kernel_addresses.h"

/* It starts at that symbol, in the spelling that perf and pprof know. */
#define KERNEL_STEXT_FILE MAPPING_KERNEL "_stext"
/* Where the kernel hides _stext, it starts at kernel_schedule_base(). */
#define KERNEL_SCHEDULE_FILE MAPPING_KERNEL "schedule"
/*
 * Followed by MODULE for its .text, else by MODULE:SECTION. Where the kernel
 * hides the sections, each function has a mapping, as MODULE@FUNCTION.
 */
#define KERNEL_MODULE_FILE "[kernel.module]"

/* Most code lies before schedule(), and an offset cannot be negative. */
static inline uint64_t kernel_schedule_base(uint64_t schedule_address)
{
	return (schedule_address & ~1ULL) - KERNEL_OFFSET_LIMIT / 2;
}

struct kernel_mappings;

/* Reads lazily, and makes do with whatever the kernel hides. @anchor may be zero. */
struct kernel_mappings *
kernel_mappings_new(const struct ehprof_kernel_anchor *anchor);
void kernel_mappings_free(struct kernel_mappings *mappings);

/*
 * Adds the location of @address to @profile, as an offset that can be named
 * later from vmlinux or a module's file. @symbol is what the kernel says of it,
 * as in struct ehprof_kernel_name. It is cut down to the name.
 */
uint32_t kernel_mappings_location(struct kernel_mappings *mappings,
				  struct profile *profile, uint64_t address,
				  char *symbol, bool with_name);

#endif
