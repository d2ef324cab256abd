// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds an ELF file that is stored, uncompressed, inside another file. */
#include "elf/embedded.h"

#include <fcntl.h>
#include <string.h>

#include "elf/elf_file.h"

/* A loader can only map a member that starts on a page. */
#define ALIGNMENT 4096
#define MAX_PAGE_BYTES 65536
/* How much may come before a library's code: symbols, relocations and data. */
#define MAX_DISTANCE (64U << 20)

static bool has_code_at(int fd, uint64_t start, uint64_t size, uint64_t offset)
{
	AUTO_ELF_FILE struct elf_file *elf = NULL;
	bool found = false;

	error_free(elf_file_from_part(fcntl(fd, F_DUPFD_CLOEXEC, 3), start,
				      size, "", &elf));
	if (!elf)
		return false;
	elf_for_each_segment(segment, elf)
		found |= elf_segment_is_code(segment) &&
			 offset - start + MAX_PAGE_BYTES >
				 segment->file_offset &&
			 offset - start <
				 segment->file_offset + segment->file_size;
	return found;
}

uint64_t embedded_elf_start(int fd, uint64_t size, uint64_t code_offset)
{
	uint64_t start = code_offset & ~(ALIGNMENT - 1ULL);

	if (code_offset >= size || has_code_at(fd, 0, size, code_offset))
		return 0;
	for (; start && code_offset - start <= MAX_DISTANCE;
	     start -= ALIGNMENT) {
		char magic[SELFMAG];

		if (!elf_file_pread(fd, magic, sizeof(magic), start))
			break;
		if (!memcmp(magic, ELFMAG, SELFMAG) &&
		    has_code_at(fd, start, size, code_offset))
			return start;
	}
	return 0;
}
