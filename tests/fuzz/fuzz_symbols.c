// SPDX-License-Identifier: GPL-2.0-or-later
/* Names addresses of any ELF file, and demangles any other input. */
#include <stdint.h>

#include "symbols/demangle.h"
#include "elf/elf_tables.h"
#include "symbols/symbolizer.h"

#define MAX_PLACES 16
#define ADDRESSES_PER_PLACE 24

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_text(const char *text)
{
	if (!text || !*text || strlen(text) > 16384)
		abort();
}

static void name_range(struct symbolizer *syms, uint64_t start, uint64_t size)
{
	for (uint64_t i = 0; i < ADDRESSES_PER_PLACE; i++) {
		uint64_t address = start + i * (size / ADDRESSES_PER_PLACE + 1);
		const struct source_frame *frames;
		size_t count = symbolizer_find_address(syms, address, &frames);

		while (count--) {
			check_text(frames[count].name);
			check_text(frames[count].system_name);
		}
	}
}

static void name_object(struct elf_file *elf)
{
	static const struct symbols_options opts = {
		.dwarf = true,
		.dwarf_max_bytes = 64 << 20,
	};
	AUTO_FREE uint64_t *placed = elf_file_place_sections(elf);
	const struct elf_file_info *info = elf_file_info(elf);
	CLEANUP(symbolizer_free_at) struct symbolizer *syms = NULL;
	char identity[BUILD_ID_SIZE];
	size_t places = 0;

	build_id_compute(elf, identity);
	error_free(symbolizer_new(elf, NULL, &opts, &syms));
	for (size_t i = 0; i < info->nr_segments && places < MAX_PLACES; i++) {
		if (!elf_segment_is_code(&info->segments[i]))
			continue;
		name_range(syms, info->segments[i].address,
			   info->segments[i].memory_size);
		places++;
	}
	for (size_t i = 0; i < info->nr_sections && places < MAX_PLACES; i++) {
		if (!placed[i])
			continue;
		name_range(syms,
			   info->type == ET_REL ? placed[i] :
						  info->sections[i].address,
			   info->sections[i].size);
		places++;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *name = xstrndup((const char *)data, MIN(size, 4096));
	AUTO_BUF struct buf readable = { 0 };
	struct elf_file *elf = NULL;

	unsetenv("DEBUGINFOD_URLS");
	demangle_add(&readable, name);
	error_free(
		elf_file_from_memory(data, size, "/nonexistent/input", &elf));
	if (elf)
		name_object(elf);
	elf_file_free(elf);
	return 0;
}
