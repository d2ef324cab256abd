// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the frames of counted stacks into locations, each distinct one once. */
#include "recorder/stack_locations.h"

#include <stdio.h>

#include "recorder/recorder_stats.h"
#include "recorder/wait_reason.h"
#include "symbols/kernel_mappings.h"
#include "util/text.h"

struct kernel_location {
	uint32_t location;
	char name[];
};

static const struct kernel_location *
kernel_location(struct stack_locations *self, uint64_t address)
{
	struct kernel_location *found =
		map_get(&self->kernel_locations, address);
	struct ehprof_kernel_name request;
	uint32_t location;

	if (found)
		return found;
	request.address = address;
	kernel_names_find(self->kernel_name_cache, self->from.dsos->backend,
			  &request);
	location = kernel_mappings_location(self->from.kernel_mappings,
					    self->profile, address,
					    request.name,
					    !self->from.opts->no_symbols);
	found = xmalloc(sizeof(*found) + strlen(request.name) + 1);
	memcpy(found->name, request.name, strlen(request.name) + 1);
	found->location = location;
	map_put(&self->kernel_locations, address, found);
	return found;
}

static bool ends_in_kernel_gap(const struct ehprof_sample *sample)
{
	return sample->nr_kernel > 1 &&
	       sample_kernel(sample)[sample->nr_kernel - 1] ==
		       EHPROF_KERNEL_GAP;
}

/* Returns what the task waited for, if this is a profile of waits. */
static const char *add_kernel_frames(struct stack_locations *self,
				     const struct ehprof_sample *sample)
{
	size_t skip, count = sample->nr_kernel - ends_in_kernel_gap(sample);

	if (self->from.opts->no_kernel_callers)
		count = MIN(count, 1);
	self->kernel_names.count = 0;
	for (size_t i = 0; i < count; i++) {
		/* A return address lies just past its call. */
		const struct kernel_location *found = kernel_location(
			self, sample_kernel(sample)[i] - (i > 0));

		vec_push(&self->locations, found->location);
		vec_push(&self->kernel_names, found->name);
	}
	if (!self->from.opts->event->is_wait)
		return NULL;
	skip = wait_reason_overhead(self->kernel_names.items, count);
	if (skip)
		memmove(self->locations.items, self->locations.items + skip,
			(count - skip) * sizeof(uint32_t));
	self->locations.count -= skip;
	return wait_reason_find(self->kernel_names.items + skip, count - skip,
				sample->record.flags & EHPROF_SAMPLE_IO_WAIT);
}

/* A mapping starts at its segment's address, so that addresses are the ELF's. */
static uint32_t add_mapping(struct stack_locations *self, const struct dso *dso,
			    uint64_t file_offset, uint64_t *address)
{
	const struct recorder_options *opts = self->from.opts;
	struct profile_mapping mapping = { .limit = MAX(dso->size, 1) };
	const void *key = dso;
	uint32_t index;

	vec_for_each(segment, &dso->segments) {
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
	mapping.file = profile_intern(self->profile, dso->path);
	mapping.build_id = profile_intern(self->profile, dso->build_id);
	mapping.has_functions = !opts->no_symbols;
	mapping.has_files = mapping.has_lines = mapping.has_inlines =
		mapping.has_functions && opts->symbols.dwarf;
	index = profile_add_mapping(self->profile, &mapping);
	map_put_number(&self->mappings, (uintptr_t)key, index);
	return index;
}

static struct dso *dso_of(const struct stack_locations *self, uint64_t frame)
{
	if (!(frame & EHPROF_FRAME_IN_DSO))
		return NULL;
	return map_get(&self->from.dsos->by_id, EHPROF_FRAME_ID(frame));
}

/* Room for what a span says of an address. */
struct from_span {
	struct symbolized_address address;
	struct source_frame frame;
};

static const struct symbolized_address *symbolized_at(struct dso *dso,
						      uint64_t offset,
						      bool is_leaf,
						      struct from_span *room)
{
	const struct symbolized_address *known =
		map_get(&dso->addresses, offset);
	const struct function_span *span;

	if (known && is_leaf && known->is_named)
		function_spans_learn(&dso->spans, offset, &known->info,
				     known->frames, known->nr_frames,
				     known->used_ns);
	if (known)
		return known;
	*room = (struct from_span){ .address.frames = &room->frame };
	span = function_spans_find(&dso->spans, offset);
	if (span) {
		room->address.info.origin = span->origin;
		room->address.info.has_function = true;
		room->address.info.function_offset = span->function_offset;
		room->address.nr_frames = span->name != NULL;
		room->frame.name = span->name;
		room->frame.system_name = span->system_name;
	}
	return &room->address;
}

static uint32_t add_dso_location(struct stack_locations *self,
				 const struct dso *dso, uint64_t frame,
				 const struct symbolized_address *symbolized)
{
	const struct source_frame *frames = symbolized->frames;
	size_t count = symbolized->nr_frames;
	char name[PROFILE_UNNAMED_SIZE];
	struct source_frame unnamed = { name };
	uint64_t address;
	uint32_t mapping = add_mapping(
		self, dso, EHPROF_FRAME_OFFSET(frame) - dso->offset_bias,
		&address);

	/* A function with no name is still one function. */
	if (!count && symbolized->info.has_function &&
	    !self->from.opts->no_symbols) {
		profile_name_offset(dso->path, symbolized->info.function_offset,
				    name);
		frames = &unnamed;
		count = 1;
	}
	return profile_add_location(self->profile, FRAME_NATIVE, mapping,
				    address, frames, count);
}

/* A number in @user_locations is a location, shifted to make room for these. */
enum {
	HAS_DERIVED_RULE = 1,
	FOLLOWS_NO_CALL = 2,
	LOCATION_SHIFT = 2,
};

/*
 * Gives location 0 for JIT code, whose locations the runtimes make, and for a frame
 * that has one of the flags in @refused.
 */
static uint32_t add_user_frame(struct stack_locations *self, uint64_t frame,
			       bool is_leaf, uint32_t refused)
{
	struct dso *dso = dso_of(self, frame);
	const struct symbolized_address *symbolized;
	struct from_span room;
	uint32_t entry = 0;

	if (!dso)
		return 0;
	symbolized =
		symbolized_at(dso, EHPROF_FRAME_OFFSET(frame), is_leaf, &room);
	if (symbolized->info.origin == RULE_DERIVED)
		entry |= HAS_DERIVED_RULE;
	if (symbolized->info.not_a_call && !symbolized->info.signal_frame)
		entry |= FOLLOWS_NO_CALL;
	if (entry & refused)
		return entry;
	entry |= add_dso_location(self, dso, frame, symbolized)
		 << LOCATION_SHIFT;
	map_add(&self->user_locations, frame)->number = entry;
	return entry;
}

/* Truncates the stack where a derived rule led to an address that follows no call. */
static enum ehprof_stop_reason find_user_locations(struct stack_locations *self,
						   struct runtime_stack *stack,
						   uint32_t *locations)
{
	const struct dso *last;
	uint32_t refused = 0;

	for (size_t i = 0; i < stack->nr_user; i++) {
		uint64_t frame = stack->user[i];
		uint32_t entry =
			(uint32_t)map_get_number(&self->user_locations, frame) ?:
				add_user_frame(self, frame, !i, refused);

		if (entry & refused) {
			stack->nr_user = i;
			return EHPROF_STOP_NOT_A_CALL;
		}
		locations[i] = entry >> LOCATION_SHIFT;
		refused = entry & HAS_DERIVED_RULE ? FOLLOWS_NO_CALL : 0;
		self->derived |= entry & HAS_DERIVED_RULE;
	}
	/* The module was given an empty table for a file that cannot be read. */
	if (stack->stop_reason != EHPROF_STOP_NO_INFO || !stack->nr_user)
		return stack->stop_reason;
	last = dso_of(self, stack->user[stack->nr_user - 1]);
	return last && last->failed && !last->tables.count ?
		       EHPROF_STOP_NO_FILE :
		       stack->stop_reason;
}

static void add_user_frames(struct stack_locations *self,
			    struct runtime_stack *stack)
{
	uint32_t *locations;

	vec_reserve(&self->locations, RUNTIME_MAX_LOCATIONS(stack));
	locations = self->locations.items + self->locations.count;
	{
		LOCKED(self->from.dsos->lock);

		stack->stop_reason =
			find_user_locations(self, stack, locations);
	}
	self->locations.count += runtimes_expand(self->from.runtimes, stack,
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

/*
 * perf gives user registers even where they stand for no stack: inside an exec, whose
 * new program they may seem to fit, late in an exit, and in an I/O worker.
 */
static bool has_no_user_stack(const struct stack_locations *self,
			      enum ehprof_stop_reason reason)
{
	static const char *const in_exec[] = { "do_execve", "bprm_execve",
					       "search_binary_handler",
					       "load_elf_binary" };

	vec_for_each(name, &self->kernel_names) {
		for (size_t i = 0; i < ARRAY_SIZE(in_exec); i++)
			if (text_starts_with(*name, in_exec[i]))
				return true;
		if (!strcmp(*name, "io_wq_worker") ||
		    !strcmp(*name, "io_sq_thread") ||
		    (!strcmp(*name, "do_exit") &&
		     stop_reason_is_truncated(reason)))
			return true;
	}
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
	const struct recorder_options *opts = self->from.opts;
	struct runtime_stack stack = stack_locations_user_half(sample);
	bool has_callers = !opts->no_kernel_callers &&
			   (self->from.dsos->backend->features &
			    EHPROF_FEATURE_KERNEL_STACKS);
	bool has_gap = ends_in_kernel_gap(sample) ||
		       sample->nr_kernel >=
			       (has_callers ? EHPROF_MAX_KERNEL_FRAMES : 1);

	stack.time_ns = time_ns;
	self->locations.count = 0;
	self->derived = false;
	if (sample_is_unlock(sample))
		has_gap = false;
	else
		self->wait = add_kernel_frames(self, sample);
	if (has_gap)
		add_marker(self, stop_reason_describe(EHPROF_STOP_POSSIBLE_GAP),
			   NULL);
	if (!sample_is_unlock(sample) && sample->nr_kernel &&
	    stack.nr_user > 1 && !self->wait &&
	    rewrites_user_registers(self->kernel_names.items[0])) {
		stack.nr_user = 1;
		stack.nr_interp = 0;
		stack.stop_reason = EHPROF_STOP_NO_REGISTER;
	}
	if (WITH_PERF &&
	    self->from.dsos->backend->features & BACKEND_FEATURE_PERF &&
	    has_no_user_stack(self, stack.stop_reason)) {
		stack.nr_user = 0;
		stack.stop_reason = EHPROF_STOP_NO_USER_STACK;
	}
	if (stack.stop_reason != EHPROF_STOP_NO_USER_STACK &&
	    (opts->no_user_frames ||
	     (opts->no_user_frames_in_kernel && sample->nr_kernel))) {
		stack.nr_user = stack.nr_interp = 0;
		stack.stop_reason = EHPROF_STOP_SELF_TEST;
	}
	add_user_frames(self, &stack);
	if (stop_reason_is_truncated(stack.stop_reason))
		add_marker(self, "truncated",
			   stop_reason_describe(stack.stop_reason));
	else if (!self->locations.count)
		add_marker(self, "no stack", NULL);
	self->stop_reason =
		has_gap && stop_reason_is_complete(stack.stop_reason) ?
			EHPROF_STOP_POSSIBLE_GAP :
			stack.stop_reason;
	self->same_until_ns = stack.same_until_ns;
}

uint32_t stack_locations_add_lock(struct stack_locations *self, uint64_t lock)
{
	const struct symbolized_address *known = NULL;
	AUTO_FREE char *text = NULL;
	struct dso *dso;
	LOCKED(self->from.dsos->lock);

	dso = dso_of(self, lock);
	if (dso)
		known = map_get(&dso->addresses, EHPROF_FRAME_OFFSET(lock));
	if (!known || !known->nr_frames)
		return 0;
	text = xasprintf("[lock: %s]", known->frames->name);
	vec_push(&self->locations, 0);
	memmove(self->locations.items + 1, self->locations.items,
		(self->locations.count - 1) * sizeof(uint32_t));
	self->locations.items[0] =
		profile_add_location(self->profile, FRAME_MARKER, 0, 0,
				     &(struct source_frame){ text }, 1);
	return profile_intern(self->profile, known->frames->name);
}

void stack_locations_add_main(struct stack_locations *self,
			      const struct stack_counts *counts)
{
	uint64_t heaviest = 0, main_frame = 0;
	LOCKED(self->from.dsos->lock);

	vec_for_each(stack, &counts->stacks) {
		const struct ehprof_sample *sample = &(*stack)->sample;

		if (sample->weight <= heaviest)
			continue;
		for (size_t i = 0; i < sample->nr_user; i++) {
			const struct dso *dso =
				dso_of(self, sample_user(sample)[i]);

			if (dso && dso->is_program) {
				heaviest = sample->weight;
				main_frame = sample_user(sample)[i];
				break;
			}
		}
	}
	if (main_frame)
		add_user_frame(self, main_frame, false, 0);
}

void stack_locations_free(struct stack_locations *self)
{
	map_for_each(slot, &self->kernel_locations)
		free(slot->pointer);
	map_free(&self->kernel_locations);
	map_free(&self->user_locations);
	map_free(&self->mappings);
	vec_free(&self->locations);
	vec_free(&self->kernel_names);
}
