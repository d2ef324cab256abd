// SPDX-License-Identifier: GPL-2.0-or-later
/* What tells one build of a program from every other. */
#include "elf/build_id.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#define MAX_HASHED_BYTES (1U << 30)
#define BLOCK_SIZE 65536
#define FNV_BASIS 0xcbf29ce484222325ULL
#define FNV_PRIME 0x100000001b3ULL

/* Stored in profiles, so neither half may ever change. */
struct code_hash {
	uint64_t fnv, size;
	uLong crc;
};

/* strip rewrites the headers, which the first code segment may take in. */
static uint64_t headers_size(const struct elf_file_info *info)
{
	return elf_record_size(info->is_64bit, ELF_T_EHDR) +
	       info->nr_segments * elf_record_size(info->is_64bit, ELF_T_PHDR);
}

static bool hash_segment(struct elf_file *elf,
			 const struct elf_segment *segment,
			 struct code_hash *hash)
{
	AUTO_FREE unsigned char *block = xmalloc(BLOCK_SIZE);
	uint64_t at = segment->file_offset ? 0 :
					     headers_size(elf_file_info(elf));

	if (segment->file_size > MAX_HASHED_BYTES - hash->size)
		return false;
	while (at < segment->file_size) {
		size_t size = MIN(BLOCK_SIZE, segment->file_size - at);

		if (!elf_file_read(elf, segment->file_offset + at, block, size))
			return false;
		for (size_t i = 0; i < size; i++)
			hash->fnv = (hash->fnv ^ block[i]) * FNV_PRIME;
		hash->crc = crc32(hash->crc, block, (uInt)size);
		hash->size += size;
		at += size;
	}
	return true;
}

void build_id_compute(struct elf_file *elf, char id[BUILD_ID_SIZE])
{
	const struct elf_file_info *info = elf_file_info(elf);
	struct code_hash hash = { .fnv = FNV_BASIS };

	memcpy(id, info->build_id, sizeof(info->build_id));
	if (*id || !elf_file_has_code(elf))
		return;
	elf_for_each_segment(seg, elf)
		if (elf_segment_is_code(seg) && !hash_segment(elf, seg, &hash))
			return;
	if (hash.size)
		snprintf(id, sizeof(info->build_id),
			 BUILD_ID_HASH_PREFIX "%016" PRIx64 "%08lx", hash.fnv,
			 hash.crc);
}
