// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a binary's executable bytes, and reads them through a cache. */
#include "elf/code_reader.h"

#include <stdlib.h>

#include "elf/block_cache.h"

#define MAX_RUNS 64
#define WINDOW_BYTES 64

struct run {
	uint32_t start, end;
	uint64_t file_offset;
};

struct code_reader {
	struct block_cache blocks;
	uint64_t base;
	struct run runs[MAX_RUNS];
	size_t nr_runs;
	/* Decoders ask for a few bytes at a time, each next to the last. */
	uint32_t window_start, window_size;
	uint8_t window[WINDOW_BYTES];
	bool is_big_endian;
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
	code->is_big_endian = elf_file_info(elf)->is_big_endian;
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
	uint32_t at = address - code->window_start, number = 0;

	if (at >= code->window_size || size > code->window_size - at) {
		at = 0;
		code->window_start = address;
		code->window_size = (uint32_t)code_reader_read(
			code, address, code->window, WINDOW_BYTES);
		/* What follows the number may lie past the end of the file. */
		if (code->window_size < size)
			code->window_size = (uint32_t)code_reader_read(
				code, address, code->window, size);
		if (code->window_size < size)
			return false;
	}
	for (size_t i = 0; i < size; i++)
		number = number << 8 |
			 code->window[at +
				      (code->is_big_endian ? i : size - 1 - i)];
	*value = number;
	return true;
}

bool code_reader_is_big_endian(const struct code_reader *code)
{
	return code->is_big_endian;
}
