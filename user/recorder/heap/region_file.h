/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads a process's heap region, every byte of which that process can choose and
 * can change meanwhile. A read may wait for a file system of its choice.
 */
#ifndef EHPROF_RECORDER_HEAP_REGION_FILE_H
#define EHPROF_RECORDER_HEAP_REGION_FILE_H

#include "ehprof/heap_region.h"
#include "ehprof/regs.h"
#include "util/buf.h"

struct region_file {
	int fd; /* the region's own file, or /proc/PID/mem */
	uint64_t start;
	/* Fixed by the first header that is read. */
	uint32_t nr_chunks, isa;
};

bool region_read(const struct region_file *region, uint32_t offset, void *out,
		 size_t size);
bool region_read_header(struct region_file *region, struct heap_header *header);
bool region_write_lease(const struct region_file *region,
			const struct heap_lease *lease);
/* Adds the list's text to @text, and gives its epoch. */
bool region_read_list(const struct region_file *region, enum heap_list which,
		      struct buf *text, uint32_t *epoch);

/* Puts a struct heap_record and its stack in @out, if they are of @serial and sound. */
bool region_read_record(const struct region_file *region, uint32_t chunk,
			uint32_t serial, struct buf *out);

/* The rest take a record that has been so read. */
typedef void record_word_fn(void *context, uint64_t word);
/* Calls @each for the registers and the stack's words that can be addresses. */
void record_for_each_word(const struct heap_record *record, uint32_t isa,
			  record_word_fn *each, void *context);
/* Writes the bytes from its stack_start to its stack_end. */
void record_write_stack(const struct heap_record *record, uint32_t isa,
			void *out);
void record_read_regs(const struct heap_record *record, uint32_t isa,
		      struct ehprof_regs *regs);

#endif
