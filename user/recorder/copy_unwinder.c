// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finishes the stacks that the module could not, with the same unwinder. The
 * copies of stack memory go no further than this file.
 */
#include "recorder/copy_unwinder.h"

#include "recorder/deferred_map_lists.h"
#include "recorder/drain_priority.h"
#include "recorder/recorder_stats.h"

#define BUDGET 1000000
#define TABLE_PATIENCE_NS (20 * NS_PER_SECOND)

/* What a stack copy waits for. */
struct need {
	enum {
		NEED_NOTHING,
		NEED_MAPPINGS,
		NEED_HEADERS, /* of the DSO that @frame is in */
		NEED_TABLE, /* that @frame is in */
	} kind;
	uint64_t frame;
};

struct waiting {
	uint64_t arrived_ns;
	struct need need;
	uint64_t record[];
};

struct copy_unwinder {
	struct dso_loader *loader;
	struct dso_cache *dsos;
	copy_sink_fn *sink;
	void *context;

	struct ehprof_unwinder unwinder;
	void *cache_memory;
	VEC(uint64_t) finished; /* a sample under construction */
	VEC(struct waiting *) waiting; /* oldest first */
	size_t waiting_bytes;
	struct deferred_map_lists deferred;

	/* For the unwind under way. */
	const struct ehprof_stack_copy *copy;
	uint64_t time_ns;
	uint64_t missing_frame;
	struct dso *unread;
	bool used_deferred;
};

static struct copy_unwinder *self_of(struct ehprof_unwinder *unwinder)
{
	return container_of(unwinder, struct copy_unwinder, unwinder);
}

static const struct ehprof_mapping *search(const struct ehprof_mapping *list,
					   size_t count, uint64_t address)
{
	for (; count; count--, list++)
		if (address >= list->start && address < list->end)
			return list;
	return NULL;
}

static enum ehprof_stop_reason find_mapping(struct ehprof_unwinder *unwinder,
					    uint64_t address,
					    struct ehprof_exec_mapping *code)
{
	struct copy_unwinder *self = self_of(unwinder);
	const struct ehprof_stack_copy *copy = self->copy;
	const struct ehprof_mapping *mapping =
		search(stack_copy_mappings(copy), copy->nr_mappings, address);
	uint64_t frame;

	if (!mapping && copy->request_id) {
		enum ehprof_stop_reason reason = deferred_map_lists_find(
			self->dsos, &self->deferred, copy->request_id, address,
			self->time_ns, &mapping, &self->unread);

		/* A leaf was surely mapped, so a list that lacks it is stale. */
		if (reason && !unwinder->nr_frames &&
		    address == unwinder->regs.pc)
			return EHPROF_STOP_LOCK_BUSY;
		if (reason)
			return reason;
		self->used_deferred = true;
	}
	if (!mapping)
		return copy->nr_mappings ? EHPROF_STOP_NO_MAPPING :
					   EHPROF_STOP_LOCK_BUSY;
	frame = address + mapping->bias;
	*code = (struct ehprof_exec_mapping){ mapping->start, mapping->end,
					      mapping->bias };
	if (frame & EHPROF_FRAME_IN_DSO)
		code->dso = dso_cache_get(self->dsos, EHPROF_FRAME_ID(frame));
	return EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_table(struct ehprof_unwinder *unwinder,
					  void *found, uint64_t frame,
					  struct ehprof_table *table)
{
	struct dso *dso = found;
	const struct cached_table *kept =
		dso_cache_find_table(dso, EHPROF_FRAME_OFFSET(frame));

	if (!kept) {
		self_of(unwinder)->missing_frame = frame;
		return dso->failed ? EHPROF_STOP_NO_FILE :
				     EHPROF_STOP_NOT_LOADED;
	}
	table->first_frame = EHPROF_FRAME(dso->id, 0) + kept->table->start +
			     dso->offset_bias;
	table->index = kept->table->index;
	table->bytes = kept->table->bytes;
	table->nr_entries = kept->table->nr_entries;
	table->size = kept->table->size;
	return EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *unwinder,
					   uint64_t address,
					   struct ehprof_memory_range *range)
{
	const struct ehprof_stack_copy *copy = self_of(unwinder)->copy;
	const struct ehprof_segment *segment = stack_copy_segments(copy);

	for (unsigned int i = 0; i < copy->nr_segments; i++) {
		if (address < segment->address)
			return i ? EHPROF_STOP_UNREADABLE :
				   EHPROF_STOP_COPY_SHORT;
		if (address - segment->address < segment->size) {
			range->start = segment->address;
			range->end = segment->address + segment->size;
			range->bias = (unsigned long)(segment + 1) -
				      (unsigned long)segment->address;
			return EHPROF_STOP_NONE;
		}
		segment = segment_next(segment);
	}
	return address < copy->copy_end ? EHPROF_STOP_UNREADABLE :
					  EHPROF_STOP_COPY_SHORT;
}

static const struct ehprof_unwinder_ops operations = { find_mapping, find_table,
						       find_memory };

struct copy_unwinder *copy_unwinder_new(struct dso_loader *loader,
					copy_sink_fn *sink, void *context)
{
	struct copy_unwinder *self = xcalloc(1, sizeof(*self));
	char *cache = xcalloc(1, ehprof_cache_size() + 64);

	self->loader = loader;
	self->dsos = loader->cache;
	self->sink = sink;
	self->context = context;
	self->cache_memory = cache;
	self->unwinder.ops = &operations;
	self->unwinder.cache = (void *)(cache + (-(uintptr_t)cache & 63));
	self->unwinder.scratch = xcalloc(1, ehprof_scratch_size());
	self->unwinder.max_frames = EHPROF_MAX_USER_FRAMES;
	return self;
}

void copy_unwinder_free(struct copy_unwinder *self)
{
	vec_for_each(waiting, &self->waiting)
		free(*waiting);
	deferred_map_lists_expire(&self->deferred, UINT64_MAX);
	vec_free(&self->waiting);
	vec_free(&self->finished);
	free(self->unwinder.scratch);
	free(self->cache_memory);
	free(self);
}

void copy_unwinder_forget_rules(struct copy_unwinder *self)
{
	memset(self->unwinder.cache, 0, ehprof_cache_size());
}

/* The frame that the unwinder's registers are at, or 0 if it is in no mapping. */
static uint64_t current_frame(struct ehprof_unwinder *unwinder)
{
	uint64_t address = unwinder->regs.pc -
			   !!(unwinder->regs.flags & EHPROF_REGS_CALLER);
	struct ehprof_exec_mapping code;

	return find_mapping(unwinder, address, &code) ? 0 : address + code.bias;
}

static void begin(struct copy_unwinder *self,
		  const struct ehprof_sample *sample)
{
	/* The copy was checked when it was added. */
	self->copy =
		(const void *)((const char *)sample + sample_bytes(sample));
	self->time_ns = sample->time_ns;
	self->unread = NULL;
	self->used_deferred = false;
	memcpy(&self->unwinder.regs, self->copy->regs,
	       sizeof(self->copy->regs));
}

/* Unwinds on, and returns the result as a sample that has no stack copy. */
static struct ehprof_sample *resume(struct copy_unwinder *self,
				    const struct ehprof_sample *sample)
{
	struct ehprof_unwinder *unwinder = &self->unwinder;
	size_t interp_bytes = sample->nr_interp * sizeof(uint64_t);
	struct ehprof_sample *result;
	enum ehprof_stop_reason reason;

	vec_reserve(&self->finished, sample_bytes(sample) / sizeof(uint64_t) +
					     EHPROF_MAX_USER_FRAMES);
	result = (void *)self->finished.items;
	memcpy(result, sample, sample_bytes(sample) - interp_bytes);
	begin(self, sample);
	unwinder->frames = (uint64_t *)(result + 1) + result->nr_kernel;
	unwinder->nr_frames = sample->nr_user;
	unwinder->budget = BUDGET;
	reason = ehprof_unwind(unwinder);

	/* An unwind that can go no further still knows the frame that it is at. */
	if (reason == EHPROF_STOP_NOT_LOADED &&
	    unwinder->nr_frames < unwinder->max_frames)
		unwinder->frames[unwinder->nr_frames++] = self->missing_frame;
	if (sample->stop_reason == EHPROF_STOP_LOCK_BUSY &&
	    !self->copy->nr_segments && !stop_reason_is_complete(reason) &&
	    reason != EHPROF_STOP_NOT_LOADED)
		reason = EHPROF_STOP_LOCK_BUSY;
	memcpy(unwinder->frames + unwinder->nr_frames,
	       sample_interp_words(sample), interp_bytes);
	result->nr_user = (uint16_t)unwinder->nr_frames;
	result->stop_reason = reason;
	return result;
}

static void want(struct copy_unwinder *self, uint64_t frame)
{
	if (frame & EHPROF_FRAME_IN_DSO)
		dso_loader_want_table(self->loader, frame);
}

/* Asks for what the unwind that has just stopped for @reason could go on with. */
static struct need ask_for_more(struct copy_unwinder *self,
				enum ehprof_stop_reason reason)
{
	uint32_t request_id = self->copy->request_id;

	if (reason == EHPROF_STOP_NOT_LOADED) {
		want(self, self->missing_frame);
		return (struct need){ NEED_TABLE, self->missing_frame };
	}
	if (reason == EHPROF_STOP_LOCK_BUSY && self->unread) {
		dso_loader_want_headers(self->loader, self->unread);
		return (struct need){ NEED_HEADERS,
				      EHPROF_FRAME(self->unread->id, 0) };
	}
	if (reason == EHPROF_STOP_LOCK_BUSY && request_id &&
	    !deferred_map_lists_have(&self->deferred, request_id))
		return (struct need){ NEED_MAPPINGS };
	return (struct need){ NEED_NOTHING };
}

/* Delivers @sample, or returns false and says in @need what it waits for. */
static bool attempt(struct copy_unwinder *self,
		    const struct ehprof_sample *sample, bool last_chance,
		    struct need *need)
{
	const struct ehprof_sample *result = resume(self, sample);

	drain_priority_check();
	*need = ask_for_more(self, result->stop_reason);
	if (need->kind != NEED_NOTHING && !last_chance)
		return false;
	self->sink(self->context, result,
		   self->used_deferred ? COPY_FINISHED_BY_DEFERRED_MAPS :
					 COPY_FINISHED);
	return true;
}

void copy_unwinder_add(struct copy_unwinder *self,
		       const struct ehprof_sample *sample)
{
	const struct ehprof_stack_copy *copy = sample_stack_copy(sample);
	size_t size = sample->record.size;
	struct waiting *waiting;
	struct need need;

	if (!copy) {
		self->sink(self->context, sample, COPY_FINISHED);
		return;
	}
	/* The module may lack a table that the reader has. */
	if (sample->stop_reason == EHPROF_STOP_NOT_LOADED) {
		begin(self, sample);
		want(self, current_frame(&self->unwinder));
	}
	if (attempt(self, sample,
		    self->waiting_bytes + size >
			    self->dsos->limits->waiting_bytes,
		    &need))
		return;
	self->sink(self->context, (void *)self->finished.items, COPY_WAITS);
	waiting = xmalloc(sizeof(*waiting) + size);
	waiting->arrived_ns = self->dsos->now_ns;
	waiting->need = need;
	memcpy(waiting->record, sample, size);
	self->waiting_bytes += size;
	vec_push(&self->waiting, waiting);
}

void copy_unwinder_add_mappings(struct copy_unwinder *self,
				const struct ehprof_mappings *list)
{
	deferred_map_lists_add(&self->deferred, list, self->dsos->now_ns);
}

static bool can_go_on(struct copy_unwinder *self, const struct waiting *waiting)
{
	const struct ehprof_sample *sample = (const void *)waiting->record;
	const struct need *need = &waiting->need;
	struct dso *dso;

	if (need->kind == NEED_MAPPINGS)
		return deferred_map_lists_have(
			&self->deferred, sample_stack_copy(sample)->request_id);
	dso = dso_cache_get(self->dsos, EHPROF_FRAME_ID(need->frame));
	if (!dso_loader_is_pending(dso))
		return true;
	if (need->kind == NEED_HEADERS)
		return dso->has_headers;
	return dso_cache_find_table(dso, EHPROF_FRAME_OFFSET(need->frame));
}

void copy_unwinder_retry(struct copy_unwinder *self, bool give_up)
{
	size_t kept = 0;

	vec_for_each(each, &self->waiting) {
		struct waiting *waiting = *each;
		const struct ehprof_sample *sample = (void *)waiting->record;
		bool last_chance =
			give_up ||
			self->dsos->now_ns - waiting->arrived_ns >
				(waiting->need.kind == NEED_MAPPINGS ?
					 DEFERRED_MAPS_PATIENCE_NS :
					 TABLE_PATIENCE_NS);

		if ((last_chance || can_go_on(self, waiting)) &&
		    attempt(self, sample, last_chance, &waiting->need)) {
			self->waiting_bytes -= sample->record.size;
			free(waiting);
		} else {
			self->waiting.items[kept++] = waiting;
		}
	}
	self->waiting.count = kept;
	deferred_map_lists_expire(&self->deferred,
				  MIN(self->dsos->now_ns,
				      copy_unwinder_oldest_ns(self)));
}

uint64_t copy_unwinder_oldest_ns(const struct copy_unwinder *self)
{
	return self->waiting.count ? self->waiting.items[0]->arrived_ns :
				     UINT64_MAX;
}
