// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds an object's executable bytes, and caches the pages last read. */
#include "elf/code_reader.h"

#include "util/vec.h"

#define PAGE_BYTES 2048
#define NR_PAGES 64
#define MAX_RUNS 64

struct run {
	uint32_t start, end;
	uint64_t file_offset;
};

struct page {
	uint32_t start, size;
	uint8_t bytes[PAGE_BYTES];
};

struct code_reader {
	struct elf_file *elf;
	uint64_t base;
	struct run runs[MAX_RUNS];
	size_t nr_runs;
	struct page *pages[NR_PAGES];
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
	const struct elf_file_info *info = elf_file_info(elf);
	struct code_reader *code = xcalloc(1, sizeof(*code));

	code->elf = elf;
	code->base = base;
	/* Sections tell code from the constants that share its segment. */
	for (size_t i = 0; i < info->nr_sections; i++) {
		const struct elf_section *section = &info->sections[i];

		if (section->type == SHT_PROGBITS &&
		    (section->flags & SHF_EXECINSTR))
			add_run(code, section->address, section->size,
				section->file_offset);
	}
	if (code->nr_runs && code->nr_runs < MAX_RUNS)
		return code;
	code->nr_runs = 0;
	for (size_t i = 0; i < info->nr_segments; i++) {
		const struct elf_segment *segment = &info->segments[i];

		if (elf_segment_is_code(segment))
			add_run(code, segment->address, segment->file_size,
				segment->file_offset);
	}
	return code;
}

void code_reader_free(struct code_reader *code)
{
	if (!code)
		return;
	for (size_t i = 0; i < NR_PAGES; i++)
		free(code->pages[i]);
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

	if (!run)
		return false;
	*start = run->start;
	*end = run->end;
	return true;
}

static const struct page *page_at(struct code_reader *code, uint32_t address)
{
	struct page **slot = &code->pages[address / PAGE_BYTES % NR_PAGES];
	struct page *page = *slot;
	const struct run *run;

	if (page && address - page->start < page->size)
		return page;
	run = next_run(code, address);
	if (!run || run->start > address)
		return NULL;
	if (!page)
		page = *slot = xmalloc(sizeof(*page));
	page->start = MAX(run->start, address - address % PAGE_BYTES);
	page->size = MIN(run->end - page->start,
			 PAGE_BYTES - page->start % PAGE_BYTES);
	if (elf_file_read(code->elf,
			  run->file_offset + (page->start - run->start),
			  page->bytes, page->size))
		return page;
	page->size = 0;
	return NULL;
}

size_t code_reader_read(struct code_reader *code, uint32_t address, void *out,
			size_t size)
{
	size_t done = 0;

	while (done < size) {
		const struct page *page = page_at(code, address);
		size_t part;

		if (!page)
			break;
		part = MIN(size - done, page->start + page->size - address);
		memcpy((char *)out + done,
		       page->bytes + (address - page->start), part);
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
	*value = bytes[0] | bytes[1] << 8 | bytes[2] << 16 |
		 (uint32_t)bytes[3] << 24;
	return true;
}
