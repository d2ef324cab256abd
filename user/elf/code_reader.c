// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a binary's executable bytes, and reads them through a cache. */
#include "elf/code_reader.h"

#include <stdlib.h>

#include "elf/block_cache.h"

#define MAX_RUNS 64
/* Small machines analyze less code at a time, and have less room for it. */
#define BLOCK_SHIFT (sizeof(long) == 4 ? BLOCKS_OF_1K : BLOCKS_OF_4K)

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
	const uint8_t *window; /* into the block that was used last */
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

	code->blocks = (struct block_cache){ elf, BLOCK_SHIFT };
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

struct code_reader *code_reader_new_empty(void)
{
	return xcalloc(1, sizeof(struct code_reader));
}

void code_reader_lend(struct code_reader *code, const uint8_t *bytes,
		      uint32_t address, uint32_t size)
{
	code->window = bytes;
	code->window_start = address;
	code->window_size = size;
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

/* Leaves it empty if @address is not code, or cannot be read. */
static void move_window(struct code_reader *code, uint32_t address)
{
	const struct run *run = next_run(code, address);
	const uint8_t *bytes;
	size_t before, size;

	code->window_size = 0;
	if (!run || run->start > address)
		return;
	bytes = block_cache_lend(&code->blocks,
				 run->file_offset + (address - run->start),
				 &before, &size);
	if (!bytes)
		return;
	before = MIN(before, address - run->start);
	code->window = bytes - before;
	code->window_start = address - (uint32_t)before;
	code->window_size = (uint32_t)(before + MIN(size, run->end - address));
}

size_t code_reader_read(struct code_reader *code, uint32_t address, void *out,
			size_t size)
{
	size_t done = 0;

	while (done < size) {
		uint32_t at = address + (uint32_t)done - code->window_start;
		size_t end;

		if (at >= code->window_size) {
			move_window(code, address + (uint32_t)done);
			if (!code->window_size)
				break;
			continue;
		}
		end = done + MIN(size - done, code->window_size - at);
		for (const uint8_t *from = code->window + at; done < end;)
			((uint8_t *)out)[done++] = *from++;
	}
	return done;
}

bool code_reader_number(struct code_reader *code, uint32_t address, size_t size,
			uint32_t *value)
{
	uint32_t at = address - code->window_start, number = 0;
	uint8_t copy[sizeof(number)];
	const uint8_t *bytes = copy;

	if (at < code->window_size && size <= code->window_size - at)
		bytes = code->window + at;
	else if (code_reader_read(code, address, copy, size) < size)
		return false;
	for (size_t i = 0; i < size; i++)
		number = number << 8 |
			 bytes[code->is_big_endian ? i : size - 1 - i];
	*value = number;
	return true;
}

bool code_reader_is_big_endian(const struct code_reader *code)
{
	return code->is_big_endian;
}
