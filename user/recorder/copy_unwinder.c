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
/* How long a copy waits for a file, and for a slow CPU. */
#define TABLE_PATIENCE_NS (20 * NS_PER_SECOND)
#define WORKING_PATIENCE_NS (120 * NS_PER_SECOND)
/* While nothing new has come, the copies that wait are looked at this seldom. */
#define RETRY_GAP_NS (50 * NS_PER_MS)
#define RED_ZONE 128 /* the largest of any instruction set */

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
	bool used_deferred;
	struct ehprof_sample *sample; /* as far as it has been unwound */
};

struct copy_unwinder {
	struct dso_loader *loader;
	struct dso_cache *dsos;
	copy_sink_fn *sink;
	void *context;

	struct ehprof_unwinder unwinder;
	void *cache_memory;
	bool is_cache_used;
	VEC(uint64_t) finished; /* a sample under construction */
	VEC(struct waiting) waiting; /* oldest first */
	size_t waiting_bytes;
	uint64_t next_retry_ns,
		nr_announced; /* the latter as of the last retry */
	uint64_t working_ns; /* when the loaders were last seen to be just slow */
	struct deferred_map_lists deferred;

	/* For the unwind under way. */
	const struct ehprof_sample *sample;
	const struct ehprof_stack_copy *copy;
	uint64_t time_ns;
	uint64_t missing_frame, missing_address;
	uint32_t nr_unwound; /* the frames before that one */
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
			self->dsos, &self->deferred, self->sample,
			copy->request_id, address, &mapping, &self->unread);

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
	uint64_t copy_start = 0;

	for (unsigned int i = 0; i < copy->nr_segments; i++) {
		if (i <= copy->last_stack)
			copy_start = segment->address;
		if (address - segment->address < segment->size) {
			range->start = segment->address;
			range->end = segment->address + segment->size;
			range->bias = (unsigned long)(segment + 1) -
				      (unsigned long)segment->address;
			return EHPROF_STOP_NONE;
		}
		segment = segment_next(segment);
	}
	self_of(unwinder)->missing_address = address;
	return address >= copy_start && address < copy->copy_end ?
		       EHPROF_STOP_UNREADABLE :
		       EHPROF_STOP_COPY_SHORT;
}

static const struct ehprof_unwinder_ops operations = { find_mapping, find_table,
						       find_memory };

/* Fresh memory stays out of the resident set until it is used. */
void copy_unwinder_forget_rules(struct copy_unwinder *self)
{
	char *cache;

	if (self->cache_memory && !self->is_cache_used)
		return;
	self->is_cache_used = false;
	free(self->cache_memory);
	self->cache_memory = cache = xcalloc(1, ehprof_cache_size() + 64);
	self->unwinder.cache = (void *)(cache + (-(uintptr_t)cache & 63));
}

struct copy_unwinder *copy_unwinder_new(struct dso_loader *loader,
					copy_sink_fn *sink, void *context)
{
	struct copy_unwinder *self = xcalloc(1, sizeof(*self));

	self->loader = loader;
	self->dsos = loader->cache;
	self->sink = sink;
	self->context = context;
	self->unwinder.ops = &operations;
	copy_unwinder_forget_rules(self);
	self->unwinder.scratch = xcalloc(1, ehprof_scratch_size());
	self->unwinder.max_frames = EHPROF_MAX_USER_FRAMES;
	return self;
}

void copy_unwinder_free(struct copy_unwinder *self)
{
	vec_for_each(waiting, &self->waiting)
		free(waiting->sample);
	deferred_map_lists_expire(&self->deferred, UINT64_MAX);
	vec_free(&self->waiting);
	vec_free(&self->finished);
	free(self->unwinder.scratch);
	free(self->cache_memory);
	free(self);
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
	self->sample = sample;
	self->is_cache_used = true;
	self->time_ns = sample->time_ns;
	self->unread = NULL;
	self->missing_address = 0;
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
	self->nr_unwound = unwinder->nr_frames;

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
		dso_loader_want_table(self->loader, frame, self->time_ns);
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

/* Appends the segments to @out, less the stack that the unwind has passed. */
static uint8_t *add_rest_of_stack(const struct copy_unwinder *self,
				  uint8_t *out)
{
	const struct ehprof_regs *regs = &self->unwinder.regs;
	const struct ehprof_segment *segment = stack_copy_segments(self->copy);
	unsigned int sp = ehprof_isa_info(regs->isa)->sp;
	uint64_t floor = (regs->reg[sp] - RED_ZONE) & ~7ULL;
	bool may_cut = regs->valid >> sp & 1 && regs->reg[sp] >= RED_ZONE;

	for (unsigned int i = 0; i < self->copy->nr_segments; i++) {
		struct ehprof_segment rest = *segment;

		/* A later one that holds it too is of the stack below a signal. */
		if (may_cut && regs->reg[sp] - rest.address < rest.size) {
			rest.address = MAX(rest.address, floor);
			rest.size -= rest.address - segment->address;
			may_cut = false;
		}
		segment = segment_next(segment);
		out = mempcpy(out, &rest, sizeof(rest));
		out = mempcpy(out, (const uint8_t *)segment - rest.size,
			      (size_t)rest.size);
	}
	return out;
}

/*
 * Gives @sample as the module would have, had it got as far as the unwind that has
 * just stopped. That takes less memory, and no frame is unwound twice.
 */
static struct ehprof_sample *advance(const struct copy_unwinder *self,
				     const struct ehprof_sample *sample)
{
	size_t nr_added = self->nr_unwound - sample->nr_user;
	struct ehprof_sample *next =
		xmalloc(sample->record.size + nr_added * sizeof(uint64_t));
	struct ehprof_stack_copy *copy;
	uint8_t *out;

	*next = *sample;
	next->nr_user = (uint16_t)self->nr_unwound;
	out = mempcpy(next + 1, sample_kernel((void *)self->finished.items),
		      ((size_t)next->nr_kernel + next->nr_user) *
			      sizeof(uint64_t));
	copy = mempcpy(out, sample_interp_words(sample),
		       sample->nr_interp * sizeof(uint64_t));
	*copy = *self->copy;
	memcpy(copy->regs, &self->unwinder.regs, sizeof(copy->regs));
	out = add_rest_of_stack(self, (uint8_t *)(copy + 1));
	copy->segment_bytes = (uint32_t)(out - (uint8_t *)(copy + 1));
	out = mempcpy(out, stack_copy_mappings(self->copy),
		      copy->nr_mappings * sizeof(struct ehprof_mapping));
	next->record.size = (uint32_t)(out - (uint8_t *)next);
	return xreallocarray(next, 1, next->record.size);
}

/*
 * Delivers @sample and returns NULL. Or else it says in @waiting what it waits for,
 * and returns a sample to go on from: @sample, or a new one.
 */
static const struct ehprof_sample *attempt(struct copy_unwinder *self,
					   const struct ehprof_sample *sample,
					   bool last_chance,
					   struct waiting *waiting)
{
	const struct ehprof_sample *result = resume(self, sample);

	drain_priority_check();
	waiting->need = ask_for_more(self, result->stop_reason);
	waiting->used_deferred |= self->used_deferred;
	if (waiting->need.kind == NEED_NOTHING || last_chance) {
		self->sink(self->context, result,
			   waiting->used_deferred ?
				   COPY_FINISHED_BY_DEFERRED_MAPS :
				   COPY_FINISHED);
		return NULL;
	}
	if (waiting->need.kind == NEED_TABLE &&
	    self->nr_unwound > sample->nr_user)
		return advance(self, sample);
	return sample;
}

void copy_unwinder_add(struct copy_unwinder *self,
		       const struct ehprof_sample *sample)
{
	struct waiting waiting = { .arrived_ns = self->dsos->now_ns };
	const struct ehprof_sample *left;

	if (!sample_stack_copy(sample)) {
		self->sink(self->context, sample, COPY_FINISHED);
		return;
	}
	/* The module may lack a table that the reader has. */
	if (sample->stop_reason == EHPROF_STOP_NOT_LOADED) {
		begin(self, sample);
		want(self, current_frame(&self->unwinder));
	}
	left = attempt(self, sample,
		       self->waiting_bytes + sample->record.size >
			       self->dsos->limits->waiting_bytes,
		       &waiting);
	if (!left)
		return;
	self->sink(self->context, (void *)self->finished.items, COPY_WAITS);
	waiting.sample = left == sample ? xmemdup(left, left->record.size) :
					  (void *)left;
	self->waiting_bytes += left->record.size;
	vec_push(&self->waiting, waiting);
}

void copy_unwinder_add_mappings(struct copy_unwinder *self,
				const struct ehprof_mappings *list)
{
	deferred_map_lists_add(&self->deferred, list, self->dsos->now_ns);
	self->next_retry_ns = 0;
}

static bool can_go_on(struct copy_unwinder *self, const struct waiting *waiting)
{
	const struct ehprof_sample *sample = waiting->sample;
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

/* Returns whether it still waits. */
static bool retry(struct copy_unwinder *self, struct waiting *waiting,
		  bool last_chance)
{
	const struct ehprof_sample *left =
		attempt(self, waiting->sample, last_chance, waiting);

	if (left == waiting->sample)
		return true;
	self->waiting_bytes -= waiting->sample->record.size;
	self->waiting_bytes += left ? left->record.size : 0;
	free(waiting->sample);
	waiting->sample = (void *)left;
	return left;
}

void copy_unwinder_retry(struct copy_unwinder *self, bool give_up)
{
	uint64_t now_ns = self->dsos->now_ns, patience_ns = TABLE_PATIENCE_NS;
	size_t kept = 0;

	if (!give_up && now_ns < self->next_retry_ns &&
	    self->nr_announced == self->dsos->nr_announced)
		return;
	self->next_retry_ns = now_ns + RETRY_GAP_NS;
	self->nr_announced = self->dsos->nr_announced;
	if (self->waiting.count &&
	    now_ns - copy_unwinder_oldest_ns(self) > patience_ns / 2 &&
	    dso_loader_is_working(self->loader))
		self->working_ns = now_ns;
	if (self->working_ns && now_ns - self->working_ns < patience_ns / 2)
		patience_ns = WORKING_PATIENCE_NS;
	vec_for_each(waiting, &self->waiting) {
		bool last_chance =
			give_up ||
			now_ns - waiting->arrived_ns >
				(waiting->need.kind == NEED_MAPPINGS ?
					 DEFERRED_MAPS_PATIENCE_NS :
					 patience_ns);

		if ((!last_chance && !can_go_on(self, waiting)) ||
		    retry(self, waiting, last_chance))
			self->waiting.items[kept++] = *waiting;
	}
	self->waiting.count = kept;
	deferred_map_lists_expire(&self->deferred,
				  MIN(self->dsos->now_ns,
				      copy_unwinder_oldest_ns(self)));
}

uint64_t copy_unwinder_oldest_ns(const struct copy_unwinder *self)
{
	return self->waiting.count ? self->waiting.items[0].arrived_ns :
				     UINT64_MAX;
}

size_t copy_unwinder_waiting_bytes(const struct copy_unwinder *self)
{
	return self->waiting_bytes;
}

uint64_t copy_unwinder_missing_address(const struct copy_unwinder *self)
{
	return self->missing_address;
}
