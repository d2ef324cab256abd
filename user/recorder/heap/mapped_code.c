// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a process's executable mappings, from lists that it may have made up. */
#include "recorder/heap/mapped_code.h"

#include "ehprof/records.h"
#include "ehprof/regs.h"
#include "util/text.h"

#define MAX_MAPPINGS 2048
#define MAX_PATH_BYTES 1023
/* How many mappings of other epochs a search passes over. */
#define MAX_SKIPPED 32

bool maps_line_next(char **text, struct maps_line *line)
{
	while (**text) {
		char *at = *text, *end = strchrnul(at, '\n');

		*text = *end ? end + 1 : end;
		*end = '\0';
		line->start = strtoull(at, &at, 16);
		if (*at != '-')
			continue;
		line->end = strtoull(at + 1, &at, 16);
		if (end - at < 6 || line->end <= line->start)
			continue;
		text_copy(line->rights, sizeof(line->rights), at + 1, 4);
		line->offset = strtoull(at + 5, &at, 16);
		line->major = (unsigned int)strtoul(at, &at, 16);
		line->minor = (unsigned int)strtoul(at + (*at == ':'), &at, 16);
		line->inode = strtoull(strchrnul(at, ' '), &at, 10);
		line->path = at + strspn(at, " ");
		return true;
	}
	return false;
}

/* The vDSO is left out: only a signal handler that allocates has it as a caller. */
static bool is_usable(const struct maps_line *line)
{
	const uint64_t offset_limit = 1ULL << EHPROF_FRAME_OFFSET_BITS;

	return line->rights[2] == 'x' && line->end < EHPROF_FRAME_GUESSED &&
	       line->offset < offset_limit &&
	       line->end - line->start < offset_limit - line->offset &&
	       (line->inode ? *line->path == '/' :
			      !text_starts_with(line->path, "[v")) &&
	       strlen(line->path) <= MAX_PATH_BYTES;
}

static bool is_same(const struct code_mapping *known,
		    const struct maps_line *line)
{
	return known->start == line->start && known->end == line->end &&
	       known->offset == line->offset && known->inode == line->inode;
}

static void drop(struct mapped_code *code, struct code_mapping *mapping)
{
	struct code_mapping *end = code->list.items + --code->list.count;

	free(mapping->path);
	memmove(mapping, mapping + 1,
		(size_t)(end - mapping) * sizeof(*mapping));
}

static void make_room(struct mapped_code *code)
{
	struct code_mapping *oldest = code->list.items;

	if (code->list.count < MAX_MAPPINGS)
		return;
	vec_for_each(each, &code->list)
		if (each->last_epoch < oldest->last_epoch)
			oldest = each;
	drop(code, oldest);
}

/* Returns true if @fresh is known already. What it contradicts is dropped. */
static bool merge(struct mapped_code *code, const struct maps_line *line,
		  const struct code_mapping *fresh)
{
	size_t at = vec_count_while(each, &code->list, each->start < line->end);

	for (int left = MAX_SKIPPED; at-- && left--;) {
		struct code_mapping *known = &code->list.items[at];

		/* Between epochs that are not neighbours, other code may have come. */
		if (is_same(known, line) &&
		    fresh->first_epoch <= (uint64_t)known->last_epoch + 1 &&
		    known->first_epoch <= (uint64_t)fresh->last_epoch + 1) {
			known->first_epoch =
				MIN(known->first_epoch, fresh->first_epoch);
			known->last_epoch =
				MAX(known->last_epoch, fresh->last_epoch);
			known->is_confirmed |= fresh->is_confirmed;
			return true;
		}
		if (known->end > line->start &&
		    fresh->first_epoch <= known->last_epoch &&
		    known->first_epoch <= fresh->last_epoch)
			drop(code, known);
	}
	return false;
}

void mapped_code_add(struct mapped_code *code, char *text, uint32_t first_epoch,
		     uint32_t last_epoch, bool is_confirmed)
{
	struct maps_line line;

	for (int left = MAX_MAPPINGS; left && maps_line_next(&text, &line);) {
		struct code_mapping fresh = { line.start,  line.end,
					      line.offset, line.inode,
					      NULL,	   first_epoch,
					      last_epoch,  is_confirmed };
		size_t at;

		if (!is_usable(&line))
			continue;
		left--;
		if (merge(code, &line, &fresh))
			continue;
		make_room(code);
		fresh.path = line.inode ? xstrdup(line.path) : NULL;
		at = vec_count_while(each, &code->list,
				     each->start <= line.start);
		vec_reserve(&code->list, 1);
		memmove(code->list.items + at + 1, code->list.items + at,
			(code->list.count++ - at) * sizeof(fresh));
		code->list.items[at] = fresh;
		code->longest = MAX(code->longest, line.end - line.start);
	}
}

struct code_mapping *mapped_code_find(const struct mapped_code *code,
				      uint64_t address, uint32_t epoch)
{
	size_t at = vec_count_while(each, &code->list, each->start <= address);

	for (int left = MAX_SKIPPED; at-- && left--;) {
		struct code_mapping *each = &code->list.items[at];

		if (address - each->start >= code->longest)
			break;
		/* Those of one epoch do not overlap. */
		if (each->first_epoch <= epoch && epoch <= each->last_epoch)
			return address < each->end ? each : NULL;
	}
	return NULL;
}

void mapped_code_free(struct mapped_code *code)
{
	vec_for_each(each, &code->list)
		free(each->path);
	vec_free(&code->list);
}
