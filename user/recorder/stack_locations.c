// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the frames of counted stacks into locations, each distinct one once. */
#include "recorder/stack_locations.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "recorder/wait_reason.h"
#include "symbols/kernel_mappings.h"
#include "util/text.h"

struct kernel_place {
	uint32_t location;
	char name[];
};

static const struct kernel_place *kernel_place(struct stack_locations *self,
					       uint64_t address)
{
	struct kernel_place *place = map_get(&self->kernel_places, address);
	struct ehprof_kernel_name request = { .address = address };
	uint32_t location;

	if (place)
		return place;
	if (ioctl(self->rec->device, EHPROF_IOC_KERNEL_NAME, &request))
		*request.name = '\0';
	location = kernel_mappings_location(self->rec->kernel_mappings,
					    self->profile, address,
					    request.name,
					    !self->rec->opts.no_symbols);
	place = xmalloc(sizeof(*place) + strlen(request.name) + 1);
	memcpy(place->name, request.name, strlen(request.name) + 1);
	place->location = location;
	map_put(&self->kernel_places, address, place);
	return place;
}

/* Returns what the task waited for, if this is a profile of waits. */
static const char *add_kernel_frames(struct stack_locations *self,
				     const struct ehprof_sample *sample)
{
	size_t skip, count = sample->nr_kernel;

	self->kernel_names.count = 0;
	for (size_t i = 0; i < count; i++) {
		/* A return address lies just past its call. */
		const struct kernel_place *place =
			kernel_place(self, sample_kernel(sample)[i] - (i > 0));

		vec_push(&self->locations, place->location);
		vec_push(&self->kernel_names, place->name);
	}
	if (!self->rec->opts.event->is_wait)
		return NULL;
	skip = wait_overhead(self->kernel_names.items, count);
	if (skip)
		memmove(self->locations.items, self->locations.items + skip,
			(count - skip) * sizeof(uint32_t));
	self->locations.count -= skip;
	return wait_kind(self->kernel_names.items + skip, count - skip,
			 sample->record.flags & EHPROF_SAMPLE_IO_WAIT);
}

/* A mapping starts at its segment's address, so that addresses are the ELF's. */
static uint32_t add_mapping(struct stack_locations *self,
			    const struct dso *known, uint64_t file_offset,
			    uint64_t *address)
{
	const struct recorder_options *opts = &self->rec->opts;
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
	index = (uint32_t)map_get_number(&self->mappings, (uintptr_t)key);
	if (index)
		return index;
	mapping.file = profile_intern(self->profile, known->path);
	mapping.build_id = profile_intern(self->profile, known->build_id);
	mapping.has_functions = !opts->no_symbols;
	mapping.has_files = mapping.has_lines = mapping.has_inlines =
		mapping.has_functions && opts->symbols.dwarf;
	index = profile_add_mapping(self->profile, &mapping);
	map_put_number(&self->mappings, (uintptr_t)key, index);
	return index;
}

static const struct dso *object_of(const struct stack_locations *self,
				   uint64_t frame)
{
	if (!(frame & EHPROF_FRAME_IN_DSO))
		return NULL;
	return map_get(&self->rec->objects, EHPROF_FRAME_ID(frame));
}

static const struct site *site_of(const struct stack_locations *self,
				  uint64_t frame)
{
	static const struct site unknown;
	const struct dso *known = object_of(self, frame);
	const struct site *site =
		known ? map_get(&known->sites, EHPROF_FRAME_OFFSET(frame)) :
			NULL;

	return site ? site : &unknown;
}

static uint32_t place_in_object(struct stack_locations *self,
				const struct dso *known, uint64_t frame)
{
	const struct site *site = site_of(self, frame);
	const struct source_frame *frames = site->frames;
	size_t count = site->nr_frames;
	char name[PROFILE_UNNAMED_SIZE];
	struct source_frame group = { name };
	uint64_t address;
	uint32_t mapping = add_mapping(self, known,
				       EHPROF_FRAME_OFFSET(frame) - known->lead,
				       &address);

	/* A function with no name is still one function. */
	if (!count && site->facts.has_function && !self->rec->opts.no_symbols) {
		snprintf(name, sizeof(name), "%.255s+0x%" PRIx64,
			 text_basename(known->path),
			 site->facts.function_offset);
		frames = &group;
		count = 1;
	}
	return profile_add_location(self->profile, FRAME_NATIVE, mapping,
				    address, frames, count);
}

/* Gives 0 for generated code, which the runtimes place. */
static uint32_t user_location(struct stack_locations *self, uint64_t frame)
{
	uint32_t location =
		(uint32_t)map_get_number(&self->user_locations, frame);
	const struct dso *known;

	if (location)
		return location;
	known = object_of(self, frame);
	if (!known)
		return 0;
	location = place_in_object(self, known, frame);
	map_put_number(&self->user_locations, frame, location);
	return location;
}

/* Cuts the stack where a derived rule led to something that no call left. */
static enum ehprof_stop_reason check_steps(const struct stack_locations *self,
					   struct runtime_stack *stack,
					   enum ehprof_stop_reason end,
					   bool *derived)
{
	const struct dso *last;
	bool by_derived = false;

	for (size_t i = 0; i < stack->nr_user; i++) {
		const struct address_info *facts =
			&site_of(self, stack->user[i])->facts;

		if (by_derived && facts->not_a_call && !facts->signal_frame) {
			stack->nr_user = i;
			return EHPROF_STOP_NOT_A_CALL;
		}
		by_derived = facts->origin == RULE_DERIVED;
		*derived |= by_derived;
	}
	/* The module was given an empty table for a file that cannot be read. */
	if (end != EHPROF_STOP_NO_INFO || !stack->nr_user)
		return end;
	last = object_of(self, stack->user[stack->nr_user - 1]);
	return last && last->failed && !last->chunks.count ?
		       EHPROF_STOP_NO_FILE :
		       end;
}

static void add_user_frames(struct stack_locations *self,
			    struct runtime_stack *stack)
{
	uint32_t *locations;

	vec_reserve(&self->locations, RUNTIME_MAX_LOCATIONS(stack));
	locations = self->locations.items + self->locations.count;
	{
		LOCKED(&self->rec->lock);

		stack->end =
			check_steps(self, stack, stack->end, &self->derived);
		for (size_t i = 0; i < stack->nr_user; i++)
			locations[i] = user_location(self, stack->user[i]);
	}
	self->locations.count += runtimes_expand(self->rec->runtimes, stack,
						 self->profile, locations);
}

/*
 * Entering or leaving a signal handler, the kernel rewrites the user registers one
 * by one. A pc from before with a stack pointer from after gives false callers.
 */
static bool rewrites_user_registers(const char *function)
{
	static const char *const names[] = {
		"restore_sigcontext", "restore_sigframe", "sigreturn",
		"setup_rt_frame",     "setup_frame",	  "setup_return",
		"handle_signal",      "do_signal",	  "do_notify_resume",
		"do_work_pending",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strstr(function, names[i]))
			return true;
	return false;
}

uint32_t stack_locations_marker(struct profile *profile, const char *kind,
				const char *reason)
{
	char name[64];
	struct source_frame frame = { name };

	snprintf(name, sizeof(name), "[%s%s%s]", kind, reason ? ": " : "",
		 reason ?: "");
	return profile_add_location(profile, FRAME_MARKER, 0, 0, &frame, 1);
}

static void add_marker(struct stack_locations *self, const char *kind,
		       const char *reason)
{
	vec_push(&self->locations,
		 stack_locations_marker(self->profile, kind, reason));
}

void stack_locations_find(struct stack_locations *self,
			  const struct ehprof_sample *sample, uint64_t time_ns)
{
	struct runtime_stack stack = runtime_stack_of(sample);
	bool has_gap = sample->nr_kernel >=
		       (self->rec->features & EHPROF_FEATURE_KERNEL_STACKS ?
				EHPROF_MAX_KERNEL_FRAMES :
				1);

	stack.time_ns = time_ns;
	self->locations.count = 0;
	self->derived = false;
	self->wait = add_kernel_frames(self, sample);
	if (has_gap)
		add_marker(self, stop_reason_describe(EHPROF_STOP_POSSIBLE_GAP),
			   NULL);
	if (sample->nr_kernel && stack.nr_user > 1 && !self->wait &&
	    rewrites_user_registers(self->kernel_names.items[0])) {
		stack.nr_user = 1;
		stack.nr_interp = 0;
		stack.end = EHPROF_STOP_NO_REGISTER;
	}
	add_user_frames(self, &stack);
	if (stop_reason_is_truncated(stack.end))
		add_marker(self, "truncated", stop_reason_describe(stack.end));
	else if (!self->locations.count)
		add_marker(self, "no stack", NULL);
	self->end = has_gap && stop_reason_is_complete(stack.end) ?
			    EHPROF_STOP_POSSIBLE_GAP :
			    stack.end;
	self->same_until_ns = stack.same_until_ns;
}

void stack_locations_add_main(struct stack_locations *self,
			      const struct tally *tally)
{
	uint64_t heaviest = 0, main_frame = 0;
	LOCKED(&self->rec->lock);

	vec_for_each(stack, &tally->stacks) {
		const struct ehprof_sample *sample = &(*stack)->sample;

		if (sample->weight <= heaviest)
			continue;
		for (size_t i = 0; i < sample->nr_user; i++) {
			const struct dso *known =
				object_of(self, sample_user(sample)[i]);

			if (known && known->is_program) {
				heaviest = sample->weight;
				main_frame = sample_user(sample)[i];
				break;
			}
		}
	}
	if (main_frame)
		user_location(self, main_frame);
}

void stack_locations_free(struct stack_locations *self)
{
	map_for_each(slot, &self->kernel_places)
		free(slot->pointer);
	map_free(&self->kernel_places);
	map_free(&self->user_locations);
	map_free(&self->mappings);
	vec_free(&self->locations);
	vec_free(&self->kernel_names);
}
