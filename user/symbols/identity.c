// SPDX-License-Identifier: GPL-2.0-or-later
/* The kinds of id by which a profile says which build it sampled. */
#include "symbols/identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

#include "elf/elf_hash.h"
#include "util/text.h"

#define CODE_HASH_PREFIX "code-"
#define KERNEL_PREFIX "kernel-"
#define MAX_HASHED_BYTES (1U << 30)
#define BLOCK_BYTES 65536
#define MAX_BANNER_BYTES 512
/* KASLR moves the kernel by whole pages. */
#define PAGE_OFFSET_MASK 0xfff

/* FNV-1a and CRC-32. Profiles store them, so neither may ever change. */
struct digest {
	uint64_t fnv, size;
	uLong crc;
};

static const struct digest empty_digest = { .fnv = 0xcbf29ce484222325ULL };

static void digest_add(struct digest *digest, const void *data, size_t size)
{
	const unsigned char *bytes = data;

	for (size_t i = 0; i < size; i++)
		digest->fnv = (digest->fnv ^ bytes[i]) * 0x100000001b3ULL;
	digest->crc = crc32(digest->crc, bytes, (uInt)size);
	digest->size += size;
}

static void digest_print(const struct digest *digest, const char *prefix,
			 char *id)
{
	snprintf(id, BUILD_ID_SIZE, "%s%016" PRIx64 "%08lx", prefix,
		 digest->fnv, digest->crc);
}

enum identity_kind identity_kind_of(const char *identity)
{
	if (text_starts_with(identity, BUILD_ID_HASH_PREFIX))
		return IDENTITY_HASH;
	if (text_starts_with(identity, CODE_HASH_PREFIX))
		return IDENTITY_CODE_HASH;
	return text_starts_with(identity, KERNEL_PREFIX) ? IDENTITY_KERNEL :
							   IDENTITY_BUILD_ID;
}

uint32_t identity_hashed_size(const char *identity)
{
	char digits[9];

	snprintf(digits, sizeof(digits), "%.8s",
		 identity + strlen(BUILD_ID_HASH_PREFIX));
	return (uint32_t)strtoul(digits, NULL, 16);
}

static bool add_segment(struct elf_file *elf, const struct elf_segment *segment,
			struct digest *digest)
{
	const struct elf_file_info *info = elf_file_info(elf);
	AUTO_FREE unsigned char *block = xmalloc(BLOCK_BYTES);
	uint64_t at = 0;

	/* strip rewrites the headers, which the first segment may take in. */
	if (!segment->file_offset)
		at = elf_record_size(info->is_64bit, ELF_T_EHDR) +
		     info->nr_segments *
			     elf_record_size(info->is_64bit, ELF_T_PHDR);
	if (segment->file_size > MAX_HASHED_BYTES - digest->size)
		return false;
	for (size_t size; at < segment->file_size; at += size) {
		size = MIN(BLOCK_BYTES, segment->file_size - at);
		if (!elf_file_read(elf, segment->file_offset + at, block, size))
			return false;
		digest_add(digest, block, size);
	}
	return true;
}

static void hash_code(struct elf_file *elf, char *id)
{
	struct digest digest = empty_digest;

	if (!elf_file_has_code(elf))
		return;
	elf_for_each_segment(seg, elf)
		if (elf_segment_is_code(seg) && !add_segment(elf, seg, &digest))
			return;
	if (digest.size)
		digest_print(&digest, CODE_HASH_PREFIX, id);
}

/*
 * A reproducible build gives every kernel of one release the same banner, and a
 * running kernel patches its code. What does tell builds apart is the distance
 * between functions: it changes with the size of any code that lies between.
 */
void identity_of_kernel(const struct ehprof_kernel_anchor *anchor,
			const char *banner, char id[BUILD_ID_SIZE])
{
	struct digest digest = empty_digest;
	uint8_t bytes[4];

	digest_add(&digest, banner, strcspn(banner, "\n"));
	store_number(bytes, anchor->address & PAGE_OFFSET_MASK, 4, false);
	digest_add(&digest, bytes, sizeof(bytes));
	for (size_t i = 0; i < ARRAY_SIZE(anchor->landmarks); i++) {
		store_number(bytes, anchor->address - anchor->landmarks[i], 4,
			     false);
		digest_add(&digest, bytes, sizeof(bytes));
	}
	digest_print(&digest, KERNEL_PREFIX, id);
}

#define QUERY(function)   \
	{                 \
#function \
	}

static void identify_vmlinux(struct elf_file *elf, char *id)
{
	struct symbol_query symbols[] = { { "linux_banner" },
					  { "schedule" },
					  EHPROF_KERNEL_LANDMARKS(QUERY) };
	struct ehprof_kernel_anchor anchor;
	char banner[MAX_BANNER_BYTES] = "";

	elf_hash_find_all(elf, symbols, ARRAY_SIZE(symbols));
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		if (!symbols[i].found)
			return;
	anchor.address = symbols[1].at.address;
	for (size_t i = 0; i < ARRAY_SIZE(anchor.landmarks); i++)
		anchor.landmarks[i] = symbols[2 + i].at.address;
	if (elf_file_has_code(elf) &&
	    elf_file_read_address(elf, symbols[0].at.address, banner,
				  MIN(symbols[0].at.size, sizeof(banner) - 1)))
		identity_of_kernel(&anchor, banner, id);
}

void identity_of_file(struct elf_file *elf, enum identity_kind kind,
		      char id[BUILD_ID_SIZE])
{
	*id = '\0';
	if (kind == IDENTITY_HASH)
		build_id_hash(elf, id);
	else if (kind == IDENTITY_CODE_HASH)
		hash_code(elf, id);
	else if (kind == IDENTITY_KERNEL)
		identify_vmlinux(elf, id);
	else
		memcpy(id, elf_file_info(elf)->build_id, BUILD_ID_SIZE);
}
