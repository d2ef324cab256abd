// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Tells whether V8's arm64 code has a frame at a pc, by following it forward until it
 * makes one, leaves one or returns.
 */
#include "runtimes/v8/v8_places.h"

#include "arch/pattern.h"

#define WINDOW_BYTES 256
#define MAX_STEPS 2048
#define MAX_PATHS 64
#define FP 29
#define LINK 30
#define SP 31

struct path {
	uint64_t pc;
	int64_t popped; /* bytes, since the start */
	bool has_lost_link, has_saved_link;
};

struct search {
	struct v8_objects *objects;
	bool is_builtin;
	uint64_t window;
	uint8_t bytes[WINDOW_BYTES];
	struct path paths[MAX_PATHS];
	size_t nr_paths;
};

/* Either decides the place, or says how to go on. */
enum {
	GOES_ON = V8_NR_FRAMES,
	ENDS
};

static bool fetch(struct search *search, uint64_t pc, uint32_t *insn)
{
	uint64_t window = pc & -(uint64_t)WINDOW_BYTES;

	if (window != search->window &&
	    !v8_read(search->objects, window, search->bytes, WINDOW_BYTES))
		return false;
	search->window = window;
	*insn = load_u32(search->bytes + (pc & (WINDOW_BYTES - 4)));
	return true;
}

static int64_t signed_field(uint32_t insn, unsigned int low, unsigned int bits)
{
	return (int64_t)ehprof_extend_sign(insn >> low & ((1u << bits) - 1),
					   bits);
}

static void branch(struct search *search, struct path path, int64_t words)
{
	path.pc += (uint64_t)(words * 4);
	for (size_t i = 0; i < search->nr_paths; i++)
		if (search->paths[i].pc == path.pc)
			return;
	if (search->nr_paths < MAX_PATHS)
		search->paths[search->nr_paths++] = path;
}

static unsigned int unframed(const struct path *path)
{
	return path->has_lost_link ? V8_LIKELY_FRAMED : V8_IN_REG;
}

/* The link register is stored to the stack or loaded, @offset above the pointer. */
static unsigned int move_link(struct path *path, bool is_load, int64_t offset)
{
	offset += path->popped;
	if (!is_load) {
		path->has_saved_link = !path->has_lost_link;
	} else if (path->has_saved_link) {
		path->has_lost_link = false;
	} else {
		return offset >= 0 && offset / V8_WORD <
					       V8_NR_FRAMES - V8_ON_STACK ?
			       V8_ON_STACK + (unsigned int)(offset / V8_WORD) :
			       V8_UNKNOWN;
	}
	return GOES_ON;
}

/* A load or a store at the stack pointer, of one register or of two. */
static unsigned int access_stack(struct path *path, uint32_t insn)
{
	bool is_pair = (insn & 0x3a000000) == 0x28000000;
	bool is_load = insn >> 22 & 1, is_vector = insn >> 26 & 1;
	/* 1 changes the pointer after the access, and 3 before it. */
	unsigned int mode = is_pair	   ? insn >> 23 & 3 :
			    insn >> 24 & 1 ? 2 :
					     insn >> 10 & 3;
	unsigned int first = insn & 31, second = insn >> 10 & 31;
	int64_t offset = signed_field(insn, 12, 9);
	unsigned int result = GOES_ON;

	if (is_pair)
		offset = signed_field(insn, 15, 7) *
			 (is_vector ? 4 << (insn >> 30) : 4 << (insn >> 31));
	else if (insn >> 24 & 1)
		offset = (int64_t)(insn >> 10 & 0xfff) * V8_WORD;
	if (!is_vector && is_pair && first == FP && second == LINK)
		return is_load ? V8_FRAMED : unframed(path);
	if (!is_vector && (first == LINK || (is_pair && second == LINK)))
		result = move_link(path, is_load,
				   (mode == 1 ? 0 : offset) +
					   (first == LINK ? 0 : V8_WORD));
	path->popped += mode & 1 ? offset : 0;
	return result;
}

/* A switch adds an index to the address of its table, which adr has just loaded. */
static bool is_switch(struct search *search, uint64_t pc)
{
	uint32_t insn;

	for (uint64_t back = 8; back <= 12; back += 4)
		if (fetch(search, pc - back, &insn) &&
		    (insn & 0x9f000000) == 0x10000000)
			return true;
	return false;
}

static unsigned int follow(struct search *search, struct path *path,
			   uint32_t insn)
{
	unsigned int to = insn & 31, from = insn >> 5 & 31;

	if (insn >> 26 == 0x25 ||
	    (insn & 0xfefff000) == 0xd63f0000) { /* bl, blr */
		path->has_lost_link = true;
		return search->is_builtin ? GOES_ON : V8_FRAMED;
	}
	if ((insn & 0xfffff000) == 0xd65f0000) /* ret */
		return unframed(path);
	if ((insn & 0xfefff000) == 0xd61f0000) /* br */
		return !search->is_builtin || is_switch(search, path->pc) ?
			       ENDS :
			       unframed(path);
	if (insn >> 24 == 0xd4) /* brk, hlt */
		return ENDS;
	if (insn >> 26 == 5) { /* b */
		branch(search, *path, signed_field(insn, 0, 26));
		return ENDS;
	}
	if (insn >> 24 == 0x54 || (insn >> 25 & 0x3f) == 0x1a) /* b.cond, cbz */
		branch(search, *path, signed_field(insn, 5, 19));
	else if ((insn >> 25 & 0x3f) == 0x1b) /* tbz */
		branch(search, *path, signed_field(insn, 5, 14));
	else if ((insn & 0xfe407fff) == 0xa8407bbd) /* ldp x29, x30, [x29] */
		return V8_FRAMED;
	else if ((insn & 0x2a000000) == 0x28000000 && from == SP)
		return access_stack(path, insn);
	else if ((insn & 0xbf800000) == 0x91000000 && to == FP && from == SP)
		return unframed(path);
	else if ((insn & 0xbf800000) == 0x91000000 && to == SP && from == FP)
		return V8_FRAMED;
	else if ((insn & 0xbfc003ff) == 0x910003ff) /* add or sub sp, sp, #n */
		path->popped += (insn >> 30 & 1 ? -1 : 1) *
				(int64_t)(insn >> 10 & 0xfff);
	else if (((insn & 0x1c000000) == 0x10000000 ||
		  (insn & 0x0e000000) == 0x0a000000) &&
		 to == LINK)
		path->has_lost_link = true;
	return GOES_ON;
}

unsigned int v8_place_on_arm64(struct v8_objects *objects, uint64_t pc,
			       bool is_builtin, bool is_caller)
{
	struct search search = { .objects = objects,
				 .is_builtin = is_builtin,
				 .window = 1,
				 .paths = { { .pc = pc,
					      .has_lost_link = is_caller } },
				 .nr_paths = 1 };
	unsigned int steps = MAX_STEPS;
	bool has_called = false;

	for (size_t i = 0; i < search.nr_paths; i++) {
		struct path path = search.paths[i];
		unsigned int result = GOES_ON;
		uint32_t insn;

		for (; result == GOES_ON && steps; steps--, path.pc += 4) {
			if (!fetch(&search, path.pc, &insn))
				return V8_UNREACHED;
			result = follow(&search, &path, insn);
		}
		if (result < GOES_ON && result != V8_LIKELY_FRAMED)
			return result;
		has_called |= path.has_lost_link;
	}
	if (!is_builtin)
		return V8_FRAMED;
	return has_called ? V8_LIKELY_FRAMED : V8_UNKNOWN;
}
