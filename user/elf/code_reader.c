// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a binary's executable bytes, and reads them through a cache. */
#include "elf/code_reader.h"

#include <stdlib.h>

#include "elf/block_cache.h"

#define MAX_RUNS 64

struct run {
	uint32_t start, end;
	uint64_t file_offset;
};

struct code_reader {
	struct block_cache blocks;
	uint64_t base;
	struct run runs[MAX_RUNS];
	size_t nr_runs;
};

static void add_run(struct code_reader *code, uint64_t address, uint64_t size,
		    uint64_t file_offset)
{
	uint64_t start = address - code->base;

	if (size && start < UINT32_MAX && size < UINT32_MAX - start &&
	    code->nr_runs < MAX_RUNS)
		code->runs[code->nr_runs++] =
			(struct run){ start, start + size, file_offset };
}

struct code_reader *code_reader_new(struct elf_file *elf, uint64_t base)
{
	struct code_reader *code = xcalloc(1, sizeof(*code));

	code->blocks = (struct block_cache){ elf, BLOCKS_OF_4K };
	code->base = base;
	/* Sections tell code from the constants that share its segment. */
	elf_for_each_section(section, elf)
		if (section->type == SHT_PROGBITS &&
		    (section->flags & SHF_EXECINSTR))
			add_run(code, section->address, section->size,
				section->file_offset);
	if (code->nr_runs && code->nr_runs < MAX_RUNS)
		return code;
	code->nr_runs = 0;
	elf_for_each_segment(segment, elf)
		if (elf_segment_is_code(segment))
			add_run(code, segment->address, segment->file_size,
				segment->file_offset);
	return code;
}

void code_reader_free(struct code_reader *code)
{
	if (code)
		block_cache_trim(&code->blocks);
	free(code);
}

static const struct run *next_run(const struct code_reader *code,
				  uint32_t address)
{
	const struct run *best = NULL;

	for (size_t i = 0; i < code->nr_runs; i++) {
		const struct run *run = &code->runs[i];

		if (run->end > address && (!best || run->start < best->start))
			best = run;
	}
	return best;
}

bool code_reader_next_run(const struct code_reader *code, uint32_t address,
			  uint32_t *start, uint32_t *end)
{
	const struct run *run = next_run(code, address);

	if (run) {
		*start = run->start;
		*end = run->end;
	}
	return run;
}

size_t code_reader_read(struct code_reader *code, uint32_t address, void *out,
			size_t size)
{
	size_t done = 0;

	while (done < size) {
		const struct run *run = next_run(code, address);
		size_t part;

		if (!run || run->start > address)
			break;
		part = MIN(size - done, run->end - address);
		if (!block_cache_read(&code->blocks,
				      run->file_offset + (address - run->start),
				      (char *)out + done, part))
			break;
		done += part;
		address += part;
	}
	return done;
}

bool code_reader_number(struct code_reader *code, uint32_t address, size_t size,
			uint32_t *value)
{
	uint8_t bytes[4] = { 0 };

	if (code_reader_read(code, address, bytes, size) != size)
		return false;
	*value = (uint32_t)elf_file_number(code->blocks.elf, bytes, size);
	return true;
}

bool code_reader_is_big_endian(const struct code_reader *code)
{
	return elf_file_info(code->blocks.elf)->is_big_endian;
}
