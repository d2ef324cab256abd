// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses jit-PID.dump for the code that it loads and moves. */
#include <string.h>

#include "runtimes/jit/jit_symbols.h"
#include "util/clock.h"

#define MAGIC 0x4a695444
#define FLAG_COUNTS_CYCLES 0x1
/* Allows for a write between the look at the file and that at the clock. */
#define MAX_LEAD_NS NS_PER_SECOND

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

/* Timestamps are on the monotonic clock, unless they cannot be. */
static struct jit_time time_of(const struct jit_position *position,
			       const struct prefix *prefix)
{
	if (position->counts_cycles || !prefix->timestamp ||
	    prefix->timestamp > position->time.latest_ns + MAX_LEAD_NS)
		return position->time;
	return (struct jit_time){ prefix->timestamp, prefix->timestamp, true };
}

static void apply_move(struct jit_symbols *names, const struct move *move,
		       const struct jit_time *time)
{
	struct jit_entry entry = { move->old_address, move->size, "", 0 };
	struct jit_code code;

	jit_symbols_find(names, move->old_address, JIT_NEWEST, &code);
	jit_symbols_add(names, &entry, time);
	entry = (struct jit_entry){ move->new_address, move->size,
				    buf_text(&code.name), code.name.size };
	jit_symbols_add(names, &entry, time);
	buf_free(&code.name);
}

static void parse_record(struct jit_symbols *names,
			 const struct jit_position *position,
			 const struct prefix *prefix, const char *bytes,
			 size_t size)
{
	struct jit_time time = time_of(position, prefix);
	struct jit_entry entry;
	struct load load;
	struct move move;

	if (prefix->type == RECORD_LOAD && size >= sizeof(load)) {
		memcpy(&load, bytes, sizeof(load));
		entry = (struct jit_entry){ load.address, load.size,
					    bytes + sizeof(load),
					    size - sizeof(load) };
		jit_symbols_add(names, &entry, &time);
	} else if (prefix->type == RECORD_MOVE && size >= sizeof(move)) {
		memcpy(&move, bytes, sizeof(move));
		apply_move(names, &move, &time);
	}
}

static void parse_header(struct jit_position *position, const char *bytes,
			 size_t size)
{
	struct {
		uint32_t magic, version, size, machine, padding, pid;
		uint64_t timestamp, flags;
	} header;

	if (size < sizeof(header))
		return;
	memcpy(&header, bytes, sizeof(header));
	position->counts_cycles = header.flags & FLAG_COUNTS_CYCLES;
	if (header.magic != MAGIC || header.size < sizeof(header))
		position->broken = true;
	else
		position->offset = header.size;
}

void jitdump_parse(struct jit_symbols *names, struct jit_position *position,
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
		parse_record(names, position, &prefix, bytes, needed);
		position->nr_entries++;
		position->offset += prefix.size;
		if (prefix.size >= size)
			return;
		bytes += prefix.size;
		size -= prefix.size;
	}
}
