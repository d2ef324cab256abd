// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A walked frame is known by the hash of its functions, and not by an address. So it
 * keeps its meaning when its code moves or goes, and equal stacks count as one.
 */
#include "runtimes/walked/walked_names.h"

#include "util/clock.h"
#include "util/thread.h"

#define MAX_TEXT_BYTES 1024
/* Its slot in the table, and what malloc adds. */
#define OVERHEAD_BYTES 48
#define SWEEP_NS (60 * NS_PER_SECOND)

/* The text follows the functions. */
struct named_frame {
	uint64_t used_ns;
	uint32_t bytes, count;
	struct source_frame functions[];
};

static void drop_unused(struct walked_names *names, uint64_t before_ns)
{
	struct map kept = { 0 };

	map_for_each(slot, &names->by_frame) {
		struct named_frame *named = slot->pointer;

		if (named->used_ns >= before_ns) {
			map_put(&kept, slot->key, named);
			continue;
		}
		name_budget_give(&names->holder, named->bytes);
		free(named);
	}
	map_free(&names->by_frame);
	names->by_frame = kept;
}

/* It takes a pass over all, so it drops the older ones, whatever is asked. */
static void evict(struct name_holder *holder, size_t bytes)
{
	struct walked_names *names =
		container_of(holder, struct walked_names, holder);
	uint64_t mean_ns = 0;

	map_for_each(slot, &names->by_frame) {
		const struct named_frame *named = slot->pointer;

		mean_ns += named->used_ns / names->by_frame.count + 1;
	}
	drop_unused(names, mean_ns);
}

void walked_names_init(struct walked_names *names, uid_t uid)
{
	LOCKED(&name_budget_lock);

	names->holder.evict = evict;
	name_budget_join(&names->holder, uid);
}

void walked_names_free(struct walked_names *names)
{
	LOCKED(&name_budget_lock);

	drop_unused(names, UINT64_MAX);
	name_budget_leave(&names->holder);
}

static size_t length_of(const char *text)
{
	return text ? strnlen(text, MAX_TEXT_BYTES) : 0;
}

static const char *copy_text(char **out, const char *text)
{
	size_t length = length_of(text);
	char *copy = *out;

	if (!length)
		return NULL;
	memcpy(copy, text, length);
	copy[length] = '\0';
	*out += length + 1;
	return copy;
}

static struct named_frame *copy_of(const struct source_frame *functions,
				   size_t count, size_t bytes)
{
	struct named_frame *named = xmalloc(bytes);
	char *text = (char *)(named->functions + count);

	named->bytes = (uint32_t)bytes + OVERHEAD_BYTES;
	named->count = (uint32_t)count;
	for (size_t i = 0; i < count; i++) {
		struct source_frame *copy = &named->functions[i];

		*copy = functions[i];
		copy->name = copy_text(&text, functions[i].name);
		copy->system_name =
			copy_text(&text, functions[i].system_name) ?:
								     copy->name;
		copy->file = copy_text(&text, functions[i].file);
	}
	return named;
}

uint64_t walked_names_add(struct walked_names *names,
			  const struct source_frame *functions, size_t count,
			  uint64_t now_ns)
{
	size_t bytes = sizeof(struct named_frame) + count * sizeof(*functions);
	struct named_frame *named;
	uint64_t frame = 0;

	for (const struct source_frame *each = functions;
	     each < functions + count; each++) {
		const char *texts[] = { each->name, each->system_name,
					each->file };

		for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
			size_t length = length_of(texts[i]);

			frame = hash_bytes(texts[i] ?: "", length,
					   hash_mix(frame, length));
			bytes += length + 1;
		}
		frame = hash_mix(frame,
				 (uint64_t)each->line << 32 | each->column);
		frame = hash_mix(frame, each->start_line);
	}
	frame = EHPROF_FRAME_ADDRESS(frame) | WALKED_FRAME;
	LOCKED(&name_budget_lock);

	named = map_get(&names->by_frame, frame);
	if (!named &&
	    name_budget_take(&names->holder, bytes + OVERHEAD_BYTES, true)) {
		named = copy_of(functions, count, bytes);
		map_put(&names->by_frame, frame, named);
	}
	if (named)
		named->used_ns = now_ns;
	return frame;
}

void walked_names_use(struct walked_names *names, const uint64_t *frames,
		      size_t count, uint64_t now_ns)
{
	LOCKED(&name_budget_lock);

	for (size_t i = 0; i < count; i++) {
		struct named_frame *named =
			map_get(&names->by_frame, frames[i]);

		if (named)
			named->used_ns = now_ns;
	}
}

void walked_names_sweep(struct walked_names *names, uint64_t horizon_ns)
{
	LOCKED(&name_budget_lock);

	if (horizon_ns < names->swept_ns + SWEEP_NS)
		return;
	names->swept_ns = horizon_ns;
	drop_unused(names, horizon_ns);
}

uint32_t walked_names_location(struct walked_names *names, uint64_t frame,
			       struct profile *profile, uint32_t mapping)
{
	const struct named_frame *named;
	LOCKED(&name_budget_lock);

	named = map_get(&names->by_frame, frame);
	return named ? profile_add_location(profile, FRAME_SCRIPT, mapping, 0,
					    named->functions, named->count) :
		       0;
}
