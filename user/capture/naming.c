// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns counted stacks into a profile. Each distinct frame is placed once. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "capture/tally.h"
#include "capture/waits.h"
#include "symbols/kernel.h"
#include "util/text.h"

struct kernel_place {
	uint32_t location;
	char name[];
};

/* The labels that the window's owner gave one process. */
struct process_labels {
	int count; /* -1 to leave it out */
	struct profile_label labels[];
};

struct naming {
	struct recorder *rec;
	const struct window_options *opts;
	struct profile *profile;
	struct kernel_images *images;
	struct map user_locations, kernel_places, process_labels;
	struct map mappings; /* by segment, or by object for none */
	VEC(uint32_t) locations; /* of the stack in hand */
	VEC(const char *) kernel_names; /* likewise */
};

static const struct kernel_place *kernel_place(struct naming *naming,
					       uint64_t address)
{
	struct kernel_place *place = map_get(&naming->kernel_places, address);
	struct ehprof_kernel_name request = { .address = address };
	uint32_t location;

	if (place)
		return place;
	if (ioctl(naming->rec->device, EHPROF_IOC_KERNEL_NAME, &request))
		*request.name = '\0';
	location = kernel_images_location(naming->images, naming->profile,
					  address, request.name,
					  !naming->rec->opts.no_symbols);
	place = xmalloc(sizeof(*place) + strlen(request.name) + 1);
	memcpy(place->name, request.name, strlen(request.name) + 1);
	place->location = location;
	map_put(&naming->kernel_places, address, place);
	return place;
}

/* Returns what the task waited for, if this is a profile of waits. */
static const char *add_kernel_frames(struct naming *naming,
				     const struct ehprof_sample *sample)
{
	size_t skip, count = sample->nr_kernel;

	naming->kernel_names.count = 0;
	for (size_t i = 0; i < count; i++) {
		/* A return address lies just past its call. */
		const struct kernel_place *place = kernel_place(
			naming, sample_kernel(sample)[i] - (i > 0));

		vec_push(&naming->locations, place->location);
		vec_push(&naming->kernel_names, place->name);
	}
	if (naming->rec->opts.event->id != EHPROF_EVENT_OFF_CPU)
		return NULL;
	skip = wait_overhead(naming->kernel_names.items, count);
	if (skip)
		memmove(naming->locations.items, naming->locations.items + skip,
			(count - skip) * sizeof(uint32_t));
	naming->locations.count -= skip;
	return wait_kind(naming->kernel_names.items + skip, count - skip,
			 sample->record.flags & EHPROF_SAMPLE_IO_WAIT);
}

/* A mapping starts at its segment's address, so that addresses are the ELF's. */
static uint32_t add_mapping(struct naming *naming,
			    const struct known_object *known,
			    uint64_t file_offset, uint64_t *address)
{
	const struct recorder_options *opts = &naming->rec->opts;
	struct profile_mapping mapping = { .limit = MAX(known->size, 1) };
	const void *key = known;
	uint32_t index;

	vec_for_each(segment, &known->segments) {
		if (file_offset - segment->file_offset < segment->file_size) {
			mapping.start = segment->address;
			mapping.limit = segment->address + segment->file_size;
			mapping.file_offset = segment->file_offset;
			key = segment;
		}
	}
	*address = file_offset - mapping.file_offset + mapping.start;
	index = (uint32_t)map_get_number(&naming->mappings, (uintptr_t)key);
	if (index)
		return index;
	mapping.file = profile_intern(naming->profile, known->path);
	mapping.build_id = profile_intern(naming->profile, known->build_id);
	mapping.has_functions = !opts->no_symbols;
	mapping.has_files = mapping.has_lines = mapping.has_inlines =
		mapping.has_functions && opts->symbols.dwarf;
	index = profile_add_mapping(naming->profile, &mapping);
	map_put_number(&naming->mappings, (uintptr_t)key, index);
	return index;
}

static const struct known_object *object_of(const struct naming *naming,
					    uint64_t frame)
{
	if (!(frame & EHPROF_FRAME_IN_OBJECT))
		return NULL;
	return map_get(&naming->rec->objects, EHPROF_FRAME_ID(frame));
}

static const struct site *site_of(const struct naming *naming, uint64_t frame)
{
	static const struct site unknown;
	const struct known_object *known = object_of(naming, frame);
	const struct site *site =
		known ? map_get(&known->sites, EHPROF_FRAME_OFFSET(frame)) :
			NULL;

	return site ? site : &unknown;
}

static uint32_t place_in_object(struct naming *naming,
				const struct known_object *known,
				uint64_t frame)
{
	const struct site *site = site_of(naming, frame);
	const struct source_frame *frames = site->frames;
	size_t count = site->nr_frames;
	char name[PROFILE_UNNAMED_SIZE];
	struct source_frame group = { name };
	uint64_t address;
	uint32_t mapping = add_mapping(naming, known,
				       EHPROF_FRAME_OFFSET(frame) - known->lead,
				       &address);

	/* A function with no name is still one function. */
	if (!count && site->facts.has_function &&
	    !naming->rec->opts.no_symbols) {
		snprintf(name, sizeof(name), "%.255s+0x%" PRIx64,
			 text_basename(known->path),
			 site->facts.function_offset);
		frames = &group;
		count = 1;
	}
	return profile_add_location(naming->profile, FRAME_NATIVE, mapping,
				    address, frames, count);
}

/* Gives 0 for generated code, which the runtimes place. */
static uint32_t user_location(struct naming *naming, uint64_t frame)
{
	uint32_t location =
		(uint32_t)map_get_number(&naming->user_locations, frame);
	const struct known_object *known;

	if (location)
		return location;
	known = object_of(naming, frame);
	if (!known)
		return 0;
	location = place_in_object(naming, known, frame);
	map_put_number(&naming->user_locations, frame, location);
	return location;
}

/* Cuts the stack where a derived rule led to something that no call left. */
static enum ehprof_end check_steps(const struct naming *naming,
				   struct runtime_stack *stack,
				   enum ehprof_end end, bool *derived)
{
	const struct known_object *last;
	bool by_derived = false;

	for (size_t i = 0; i < stack->nr_user; i++) {
		const struct code_facts *facts =
			&site_of(naming, stack->user[i])->facts;

		if (by_derived && facts->not_a_call && !facts->signal_frame) {
			stack->nr_user = i;
			return EHPROF_END_NOT_A_CALL;
		}
		by_derived = facts->origin == RULE_DERIVED;
		*derived |= by_derived;
	}
	/* The module was given an empty table for a file that cannot be read. */
	if (end != EHPROF_END_NO_INFO || !stack->nr_user)
		return end;
	last = object_of(naming, stack->user[stack->nr_user - 1]);
	return last && last->failed && !last->chunks.count ?
		       EHPROF_END_NO_FILE :
		       end;
}

static enum ehprof_end add_user_frames(struct naming *naming,
				       const struct counted_stack *counted,
				       bool feeds_stats)
{
	struct runtime_stack stack = runtime_stack_of(&counted->sample);
	struct capture_stats *stats = &naming->rec->stats;
	enum ehprof_end end, before = counted->sample.end;
	bool derived = false;
	uint32_t *locations;

	vec_reserve(&naming->locations, RUNTIME_MAX_LOCATIONS(&stack));
	locations = naming->locations.items + naming->locations.count;
	{
		LOCKED(&naming->rec->lock);

		end = check_steps(naming, &stack, before, &derived);
		for (size_t i = 0; i < stack.nr_user; i++)
			locations[i] = user_location(naming, stack.user[i]);
		if (feeds_stats && end != before) {
			stats->ends[before] -= counted->count;
			stats->ends[end] += counted->count;
		}
		if (feeds_stats && derived)
			stats->derived += counted->count;
	}
	stack.end = end;
	naming->locations.count += runtimes_expand(
		naming->rec->runtimes, &stack, naming->profile, locations);
	return stack.end;
}

static void add_marker(struct naming *naming, enum ehprof_end end)
{
	char name[64];
	struct source_frame frame = { name };

	snprintf(name, sizeof(name), "[truncated: %s]",
		 end == END_OVERFLOWED ? "too many stacks" : end_describe(end));
	vec_push(&naming->locations,
		 profile_add_location(naming->profile, FRAME_MARKER, 0, 0,
				      &frame, 1));
}

static struct profile_label text_label(struct profile *profile, const char *key,
				       const char *text, size_t most)
{
	struct profile_label label = {
		.key = profile_intern(profile, key),
		.text = profile_intern_bytes(profile, text,
					     strnlen(text, most)),
	};

	return label;
}

static struct profile_label number_label(struct profile *profile,
					 const char *key, int64_t number)
{
	struct profile_label label = { .key = profile_intern(profile, key),
				       .number = number };

	return label;
}

static bool is_thread_label(const char *key)
{
	return !strcmp(key, LABEL_PID) || !strcmp(key, LABEL_TID) ||
	       !strcmp(key, LABEL_PROCESS) || !strcmp(key, LABEL_COMM);
}

static const struct process_labels *labels_of(struct naming *naming,
					      const struct process *process)
{
	struct process_labels *kept =
		map_get(&naming->process_labels, (uintptr_t)process);
	struct window_label given[WINDOW_MAX_LABELS];
	int count = 0;

	if (kept)
		return kept;
	if (naming->opts->label)
		count = naming->opts->label(naming->opts->context, process,
					    given);
	kept = xmalloc(sizeof(*kept) + MAX(count, 0) * sizeof(*kept->labels));
	kept->count = count;
	for (int i = 0, next = 0; i < count; i++) {
		if (naming->opts->thread_labels &&
		    is_thread_label(given[i].key))
			kept->count--;
		else
			kept->labels[next++] =
				text_label(naming->profile, given[i].key,
					   given[i].value, 1u << 16);
	}
	map_put(&naming->process_labels, (uintptr_t)process, kept);
	return kept;
}

static void add_stack(struct naming *naming, const struct counted_stack *stack,
		      bool feeds_stats)
{
	const struct process_labels *own = labels_of(naming, stack->process);
	const struct ehprof_sample *sample = &stack->sample;
	struct profile_label labels[WINDOW_MAX_LABELS + 5];
	struct profile *profile = naming->profile;
	int64_t values[] = { (int64_t)stack->count, (int64_t)sample->weight };
	size_t count = (size_t)own->count;
	enum ehprof_end end;
	const char *wait;

	if (own->count < 0)
		return;
	naming->locations.count = 0;
	wait = add_kernel_frames(naming, sample);
	end = add_user_frames(naming, stack, feeds_stats);
	if (end_is_truncated(end)) {
		add_marker(naming, end);
	} else if (!naming->locations.count) {
		struct source_frame frame = { "[no stack]" };

		vec_push(&naming->locations,
			 profile_add_location(profile, FRAME_MARKER, 0, 0,
					      &frame, 1));
	}

	memcpy(labels, own->labels, count * sizeof(*labels));
	if (naming->opts->thread_labels) {
		labels[count++] = number_label(profile, LABEL_PID, sample->pid);
		labels[count++] = number_label(profile, LABEL_TID, sample->tid);
		labels[count++] = text_label(profile, LABEL_PROCESS,
					     stack->process->comm, 15);
		labels[count++] =
			text_label(profile, LABEL_COMM, sample->comm, 15);
	}
	if (wait)
		labels[count++] = text_label(profile, LABEL_WAIT, wait, 15);
	/* After a back-off, a sample stands for several periods. */
	if (naming->rec->opts.event->id == EHPROF_EVENT_CPU_CLOCK)
		values[0] = values[1] / profile->period;
	profile_add_sample(profile, naming->locations.items,
			   naming->locations.count, labels, count, values);
}

/* The first mapping is the main binary: the program in the heaviest stack. */
static void add_main_mapping(struct naming *naming, const struct tally *tally)
{
	uint64_t heaviest = 0, main_frame = 0;
	LOCKED(&naming->rec->lock);

	vec_for_each(stack, &tally->stacks) {
		const struct ehprof_sample *sample = &(*stack)->sample;

		if (sample->weight <= heaviest)
			continue;
		for (size_t i = 0; i < sample->nr_user; i++) {
			const struct known_object *known =
				object_of(naming, sample_user(sample)[i]);

			if (known && known->is_program) {
				heaviest = sample->weight;
				main_frame = sample_user(sample)[i];
				break;
			}
		}
	}
	if (main_frame)
		user_location(naming, main_frame);
}

static struct profile *empty_profile(const struct tally *tally,
				     const struct recorder_options *opts)
{
	struct profile *profile = profile_new();

	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, opts->event->type, opts->event->unit);
	profile->period_type = profile->types[1];
	profile->period = opts->event->id == EHPROF_EVENT_CPU_CLOCK ?
				  (int64_t)(NS_PER_SECOND / opts->rate_hz) :
				  1;
	profile->time_ns = (int64_t)(clock_wall_ns() -
				     (clock_monotonic_ns() - tally->start_ns));
	profile->duration_ns = (int64_t)tally->duration_ns;
	return profile;
}

static void free_values(struct map *map)
{
	map_for_each(slot, map)
		free(slot->pointer);
	map_free(map);
}

struct profile *tally_to_profile(const struct tally *tally,
				 struct recorder *rec,
				 const struct window_options *opts)
{
	struct naming naming = { .rec = rec,
				 .opts = opts,
				 .profile = empty_profile(tally, &rec->opts),
				 .images = rec->kernel_images };

	/* That program may be one that the labels leave out. */
	if (!opts->label)
		add_main_mapping(&naming, tally);
	{
		LOCKED(&rec->naming_lock);

		vec_for_each(stack, &tally->stacks)
			add_stack(&naming, *stack, tally->feeds_stats);
	}
	free_values(&naming.kernel_places);
	free_values(&naming.process_labels);
	map_free(&naming.user_locations);
	map_free(&naming.mappings);
	vec_free(&naming.locations);
	vec_free(&naming.kernel_names);
	return naming.profile;
}
