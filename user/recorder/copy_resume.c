// SPDX-License-Identifier: GPL-2.0-or-later
/* Hosts the module's unwinder on a stack copy. */
#include "recorder/copy_resume.h"

#include "recorder/recorder_stats.h"
#include "recorder/walk_choice.h"
#include "recorder/walked_dsos.h"

#define BUDGET 1000000
#define RED_ZONE 128 /* the largest of any instruction set */

static struct copy_resume *self_of(struct ehprof_unwinder *unwinder)
{
	return container_of(unwinder, struct copy_resume, unwinder);
}

static const struct ehprof_mapping *search(const struct ehprof_mapping *list,
					   size_t count, uint64_t address)
{
	for (; count; count--, list++)
		if (address >= list->start && address < list->end)
			return list;
	return NULL;
}

/* Stops the unwind at code that a walker steps over. */
static enum ehprof_stop_reason stop_for_walker(struct copy_resume *self,
					       uint64_t address,
					       struct ehprof_exec_mapping *code)
{
	uint64_t frame = address + code->bias;
	enum ehprof_stop_reason reason;

	if (code->dso && !walked_dsos_hold(code->dso, frame)) {
		walked_dsos_narrow(code->dso, address, code);
		return EHPROF_STOP_NONE;
	}
	self->missing_frame = frame;
	if (self->generated == GENERATED_MET)
		return EHPROF_STOP_NOT_LOADED;
	reason = walk_choice_make(self->loader, &self->deferred, self->sample,
				  &self->unread);
	if (!reason)
		self->generated = GENERATED_FOLLOWED;
	else if (reason == EHPROF_STOP_NOT_LOADED && !self->unread)
		self->generated = GENERATED_MET;
	return reason;
}

static enum ehprof_stop_reason find_mapping(struct ehprof_unwinder *unwinder,
					    uint64_t address,
					    struct ehprof_exec_mapping *code)
{
	struct copy_resume *self = self_of(unwinder);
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
	if (WITH_WALKERS && self->generated != GENERATED_FOLLOWED)
		return stop_for_walker(self, address, code);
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
		struct copy_resume *self = self_of(unwinder);

		self->missing_frame = frame;
		/* The unwinder's first pass can get further than its second. */
		if (WITH_WALKERS && self->generated != GENERATED_FOLLOWED) {
			self->generated = GENERATED_UNDECIDED;
			self->unread = NULL;
		}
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
void copy_resume_forget_rules(struct copy_resume *self)
{
	char *cache;

	if (self->cache_memory && !self->is_cache_used)
		return;
	self->is_cache_used = false;
	free(self->cache_memory);
	self->cache_memory = cache = xcalloc(1, ehprof_cache_size() + 64);
	self->unwinder.cache = (void *)(cache + (-(uintptr_t)cache & 63));
}

void copy_resume_init(struct copy_resume *self)
{
	self->unwinder.ops = &operations;
	copy_resume_forget_rules(self);
	self->unwinder.scratch = xcalloc(1, ehprof_scratch_size());
	self->unwinder.max_frames = EHPROF_MAX_USER_FRAMES;
}

void copy_resume_free(struct copy_resume *self)
{
	deferred_map_lists_expire(&self->deferred, UINT64_MAX);
	vec_free(&self->finished);
	free(self->unwinder.scratch);
	free(self->cache_memory);
}

static void begin(struct copy_resume *self, const struct ehprof_sample *sample)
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

uint64_t copy_resume_first_frame(struct copy_resume *self,
				 const struct ehprof_sample *sample)
{
	struct ehprof_unwinder *unwinder = &self->unwinder;
	struct ehprof_exec_mapping code;
	uint64_t address;

	begin(self, sample);
	address = unwinder->regs.pc -
		  !!(unwinder->regs.flags & EHPROF_REGS_CALLER);
	if (WITH_WALKERS)
		self->generated = GENERATED_MET;
	return find_mapping(unwinder, address, &code) ? 0 : address + code.bias;
}

/* Takes the frames and the registers that a walker has found. */
static enum ehprof_stop_reason follow_walk(struct copy_resume *self,
					   const struct walk_job *walked)
{
	struct ehprof_unwinder *unwinder = &self->unwinder;

	self->generated = self->walkers && !(walked && walked->is_declined) ?
				  GENERATED_UNDECIDED :
				  GENERATED_FOLLOWED;
	if (!walked || walked->is_declined)
		return EHPROF_STOP_NONE;
	vec_for_each(frame, &walked->frames)
		unwinder->frames[unwinder->nr_frames++] = *frame;
	unwinder->regs = walked->regs;
	self->missing_address = walked->missing_address;
	/* A walk that adds nothing could be asked for again and again. */
	if (!walked->frames.count)
		self->generated = GENERATED_FOLLOWED;
	return walked->reason;
}

struct ehprof_sample *copy_resume_unwind(struct copy_resume *self,
					 const struct ehprof_sample *sample,
					 const struct walk_job *walked)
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
	reason = WITH_WALKERS ? follow_walk(self, walked) : EHPROF_STOP_NONE;
	if (!reason)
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

/* Appends the segments to @out, less the stack that the unwind has passed. */
static uint8_t *add_rest_of_stack(const struct copy_resume *self, uint8_t *out)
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

struct ehprof_sample *copy_resume_advance(const struct copy_resume *self,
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
