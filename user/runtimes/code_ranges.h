/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Some of a DSO's code, by file offsets. */
#ifndef EHPROF_RUNTIMES_CODE_RANGES_H
#define EHPROF_RUNTIMES_CODE_RANGES_H

#include "elf/elf_file.h"

#define MAX_CODE_RANGES 8

struct code_ranges {
	struct {
		uint64_t start, end;
	} parts[MAX_CODE_RANGES];
	size_t nr_parts;
};

void code_ranges_add(struct code_ranges *ranges, struct elf_file *elf,
		     uint64_t address, uint64_t size);
/* For an interpreter whose loop cannot be told from the rest of its file. */
void code_ranges_add_whole_file(struct code_ranges *ranges);
bool code_ranges_holds(const struct code_ranges *ranges, uint64_t file_offset);

#endif
