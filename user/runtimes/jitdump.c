// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses jit-PID.dump for the code that it loads and moves. */
#include <string.h>

#include "runtimes/jit_names.h"

#define MAGIC 0x4a695444
#define HEADER_BYTES 40

enum {
	RECORD_LOAD,
	RECORD_MOVE
};

struct prefix {
	uint32_t type, size;
	uint64_t timestamp;
};

/* Followed by a name, a NUL and the code. */
struct load {
	struct prefix prefix;
	uint32_t pid, tid;
	uint64_t vma, address, size, index;
};

struct move {
	struct prefix prefix;
	uint32_t pid, tid;
	uint64_t vma, old_address, new_address, size, index;
};

static void parse_record(struct jit_names *names, uint32_t type,
			 const char *bytes, size_t size)
{
	AUTO_BUF struct buf name = { 0 };
	struct load load;
	struct move move;

	if (type == RECORD_LOAD && size >= sizeof(load)) {
		memcpy(&load, bytes, sizeof(load));
		jit_names_add(names, load.address, load.size,
			      bytes + sizeof(load), size - sizeof(load));
	} else if (type == RECORD_MOVE && size >= sizeof(move)) {
		/* The old place keeps the name, for the samples taken there. */
		memcpy(&move, bytes, sizeof(move));
		jit_names_find(names, move.old_address, &name);
		jit_names_add(names, move.new_address, move.size,
			      buf_text(&name), name.size);
	}
}

static void parse_header(struct jit_position *position, const char *bytes,
			 size_t size)
{
	struct {
		uint32_t magic, version, size;
	} header;

	if (size < HEADER_BYTES)
		return;
	memcpy(&header, bytes, sizeof(header));
	if (header.magic != MAGIC || header.size < HEADER_BYTES)
		position->broken = true;
	else
		position->offset = header.size;
}

void jitdump_parse(struct jit_names *names, struct jit_position *position,
		   const char *bytes, size_t size)
{
	struct prefix prefix;

	if (!position->offset) {
		parse_header(position, bytes, size);
		return;
	}
	while (size >= sizeof(prefix)) {
		size_t needed;

		memcpy(&prefix, bytes, sizeof(prefix));
		if (prefix.size < sizeof(prefix)) {
			position->broken = true;
			return;
		}
		needed = MIN(prefix.size, sizeof(struct load) + JIT_MAX_NAME);
		if (size < needed)
			return;
		parse_record(names, prefix.type, bytes, needed);
		position->offset += prefix.size;
		if (prefix.size >= size)
			return;
		bytes += prefix.size;
		size -= prefix.size;
	}
}
