// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads /proc/TID/maps on one thread, and then has each file looked up. */
#include "recorder/perf/maps_listing.h"

#include <sys/sysmacros.h>

struct code_range pending_range_resolve(const struct pending_range *range,
					struct mapped_files *files)
{
	struct code_range code = { range->start, range->end };

	if (range->file) {
		code.base = range->start - range->file->place.offset;
		code.file = mapped_files_add(files, range->file);
	}
	return code;
}

void pending_range_free(struct pending_range *range, struct lookups *lookups)
{
	if (range->file)
		lookups_drop(lookups, &TAKE(range->file)->lookup);
}

void maps_listing_start(struct maps_listing *self, struct lookups *lookups,
			uint32_t pid, uint32_t tid)
{
	self->maps = lookups_start_text(lookups, pid, tid, "maps");
}

static void parse(struct maps_listing *self, struct lookups *lookups)
{
	struct maps_line line;

	self->is_parsed = true;
	for (char *at = self->maps->text.data;
	     at && maps_line_next(&at, &line);) {
		const struct code_place place = { self->maps->tid,
						  line.start,
						  line.end,
						  line.offset,
						  makedev(line.major,
							  line.minor),
						  line.inode,
						  (char *)line.path };

		if (line.rights[2] == 'x')
			vec_push(&self->ranges,
				 { line.start, line.end,
				   file_lookup_start(lookups, &place,
						     line.rights[3] == 's',
						     0) });
	}
}

bool maps_listing_must_await(struct maps_listing *self, struct lookups *lookups)
{
	if (!self->maps->lookup.is_done)
		return lookups_must_await(lookups, &self->maps->lookup);
	if (!self->is_parsed)
		parse(self, lookups);
	/* The last is likely to end last, which makes for one wake-up. */
	for (size_t i = self->ranges.count; i--;)
		if (self->ranges.items[i].file &&
		    lookups_must_await(lookups,
				       &self->ranges.items[i].file->lookup))
			return true;
	return false;
}

bool maps_listing_is_program(const struct maps_listing *self,
			     const struct pending_range *range)
{
	return range->file && self->maps->program &&
	       !strcmp(range->file->place.path, self->maps->program);
}

void maps_listing_free(struct maps_listing *self, struct lookups *lookups)
{
	vec_for_each(range, &self->ranges)
		pending_range_free(range, lookups);
	vec_free(&self->ranges);
	if (self->maps)
		lookups_drop(lookups, &self->maps->lookup);
	*self = (struct maps_listing){ NULL };
}
