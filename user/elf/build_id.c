// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What tells one build of a program from every other. Profiles store the hash,
 * so a change to it needs a new prefix.
 */
#include "elf/build_id.h"

#include <stdio.h>
#include <string.h>

#include "elf/elf_tables.h"

#define MAX_HASHED_BYTES (1U << 30)
#define MAX_CUT_ZEROS 65536
#define BLOCK_BYTES 16384
#define NR_LANES 4
#define STRIPE_BYTES (NR_LANES * sizeof(uint32_t))
#define MAX_HOLES 8

struct hasher {
	struct elf_file *elf;
	uint32_t lanes[NR_LANES];
	/* What tools rewrite after the link. It is hashed as zeros. */
	struct file_range holes[MAX_HOLES];
	size_t nr_holes;
	uint32_t block[BLOCK_BYTES / sizeof(uint32_t)];
};

/* The round of xxHash32, which is as cheap on a 32-bit CPU as on a 64-bit one. */
static __always_inline uint32_t mix(uint32_t lane, uint32_t word)
{
	lane += word * 0x85ebca77U;
	return (lane << 13 | lane >> 19) * 0x9e3779b1U;
}

static void add_stripes(struct hasher *hasher, const uint32_t *words,
			size_t size)
{
	const uint32_t *end = words + size / sizeof(*words);
	uint32_t a = hasher->lanes[0], b = hasher->lanes[1];
	uint32_t c = hasher->lanes[2], d = hasher->lanes[3];

	for (; words < end; words += NR_LANES) {
		a = mix(a, words[0]);
		b = mix(b, words[1]);
		c = mix(c, words[2]);
		d = mix(d, words[3]);
		/* This keeps GCC from vectors, in which SSE2 cannot multiply. */
		__asm__("" : "+r"(a));
	}
	memcpy(hasher->lanes, (uint32_t[]){ a, b, c, d }, STRIPE_BYTES);
}

static void clear_holes(struct hasher *hasher, uint64_t offset, size_t size)
{
	for (size_t i = 0; i < hasher->nr_holes; i++) {
		const struct file_range *hole = &hasher->holes[i];
		uint64_t start = MAX(hole->offset, offset);
		uint64_t end = MIN(hole->offset + hole->size, offset + size);

		if (start < end)
			memset((char *)hasher->block + (start - offset), 0,
			       (size_t)(end - start));
	}
}

/* Hashes @stored, and zeros after it up to @size bytes. */
static bool add_range(struct hasher *hasher, uint64_t address,
		      struct file_range stored, uint32_t size)
{
	bool is_big_endian = elf_file_info(hasher->elf)->is_big_endian;

	add_stripes(hasher,
		    (uint32_t[]){ (uint32_t)address, (uint32_t)(address >> 32),
				  size, 1 },
		    STRIPE_BYTES);
	for (uint32_t at = 0; at < size; at += BLOCK_BYTES) {
		size_t part = MIN(BLOCK_BYTES, size - at);
		size_t present = MIN(part, stored.size - MIN(stored.size, at));

		if (present && !elf_file_read(hasher->elf, stored.offset + at,
					      hasher->block, present))
			return false;
		part += -part % STRIPE_BYTES;
		memset((char *)hasher->block + present, 0, part - present);
		clear_holes(hasher, stored.offset + at, present);
		elf_record_to_host(false, is_big_endian, ELF_T_WORD,
				   hasher->block, part);
		add_stripes(hasher, hasher->block, part);
	}
	return true;
}

/*
 * strip and sstrip rewrite the headers. Build systems shorten the RPATH of what
 * they install, in the dynamic segment and its strings.
 */
static void find_holes(struct hasher *hasher)
{
	const struct elf_file_info *info = elf_file_info(hasher->elf);

	hasher->holes[0].size =
		elf_record_size(info->is_64bit, ELF_T_EHDR) +
		info->nr_segments * elf_record_size(info->is_64bit, ELF_T_PHDR);
	hasher->holes[1] =
		elf_tables_dynamic_range(hasher->elf, DT_STRTAB, DT_STRSZ);
	hasher->nr_holes = 2;
	elf_for_each_segment(seg, hasher->elf)
		if ((seg->type == PT_DYNAMIC || seg->type == PT_INTERP) &&
		    hasher->nr_holes < MAX_HOLES)
			hasher->holes[hasher->nr_holes++] =
				(struct file_range){ seg->file_offset,
						     seg->file_size };
}

static uint64_t hashed_part(const struct elf_segment *seg)
{
	if (seg->type != PT_LOAD || (seg->flags & (PF_W | PF_X)) == PF_W)
		return 0;
	/* sstrip cuts zeros off the end of the file, and leaves the size in memory. */
	if (!(seg->flags & PF_W) &&
	    seg->memory_size - seg->file_size <= MAX_CUT_ZEROS)
		return seg->memory_size;
	return seg->file_size;
}

/* A kernel module has no segments. */
static uint64_t hashed_module_part(const struct elf_file *elf,
				   const struct elf_section *section)
{
	bool is_code = section->type == SHT_PROGBITS &&
		       section->flags & SHF_EXECINSTR;

	return is_code && elf_file_info(elf)->type == ET_REL ? section->size :
							       0;
}

uint32_t build_id_hashed_size(const struct elf_file *elf)
{
	uint64_t size = 0;

	elf_for_each_segment(seg, elf)
		size += MIN(hashed_part(seg), MAX_HASHED_BYTES);
	elf_for_each_section(section, elf)
		size += MIN(hashed_module_part(elf, section), MAX_HASHED_BYTES);
	return size < MAX_HASHED_BYTES && elf_file_has_code(elf) ?
		       (uint32_t)size :
		       0;
}

static bool add_file(struct hasher *hasher)
{
	if (elf_file_info(hasher->elf)->type != ET_REL)
		find_holes(hasher);
	elf_for_each_segment(seg, hasher->elf) {
		struct file_range stored = { seg->file_offset, seg->file_size };
		uint32_t size = (uint32_t)hashed_part(seg);

		if (size && !add_range(hasher, seg->address, stored, size))
			return false;
	}
	elf_for_each_section(section, hasher->elf) {
		uint32_t size = hashed_module_part(hasher->elf, section);

		if (size &&
		    !add_range(hasher, 0, elf_section_range(section), size))
			return false;
	}
	return true;
}

void build_id_hash(struct elf_file *elf, char id[BUILD_ID_SIZE])
{
	AUTO_FREE struct hasher *hasher = xcalloc(1, sizeof(*hasher));
	uint32_t size = build_id_hashed_size(elf);

	hasher->elf = elf;
	*id = '\0';
	if (size && add_file(hasher))
		snprintf(id, BUILD_ID_SIZE,
			 BUILD_ID_HASH_PREFIX "%08x%08x%08x%08x%08x", size,
			 hasher->lanes[0], hasher->lanes[1], hasher->lanes[2],
			 hasher->lanes[3]);
}

void build_id_compute(struct elf_file *elf, char id[BUILD_ID_SIZE])
{
	memcpy(id, elf_file_info(elf)->build_id, BUILD_ID_SIZE);
	if (!*id)
		build_id_hash(elf, id);
}
