// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finishes the stacks that the module could not, with the same unwinder. The
 * copies of stack memory go no further than this file.
 */
#include "recorder/deferred_map_lists.h"
#include "recorder/drain_priority.h"
#include "backend/record_check.h"
#include "recorder/stack_counts.h"

#define BUDGET 1000000
#define TABLE_PATIENCE_NS (20 * NS_PER_SECOND)

/* What a spill waits for. */
struct need {
	enum {
		NEED_NOTHING,
		NEED_MAPPINGS,
		NEED_HEADERS, /* of the object that @frame is in */
		NEED_CHUNK, /* that @frame is in */
	} kind;
	uint64_t frame;
};

struct waiting {
	uint64_t arrived_ns;
	struct need need;
	uint64_t record[];
};

struct spills {
	struct ehprof_unwinder walk;
	void *cache_memory;
	VEC(uint64_t) finished; /* a sample under construction */
	VEC(struct waiting *) waiting; /* oldest first */
	size_t waiting_bytes;
	struct deferred_maps late;

	/* For the walk under way. */
	struct recorder *rec;
	const struct ehprof_stack_copy *spill;
	uint64_t time_ns;
	uint64_t missing_frame;
	struct dso *unread;
	bool used_late;
};

static struct spills *spills_of(struct ehprof_unwinder *walk)
{
	return container_of(walk, struct spills, walk);
}

static const struct ehprof_mapping *search(const struct ehprof_mapping *list,
					   size_t count, uint64_t address)
{
	for (; count; count--, list++)
		if (address >= list->start && address < list->end)
			return list;
	return NULL;
}

static enum ehprof_stop_reason find_mapping(struct ehprof_unwinder *walk,
					    uint64_t address,
					    struct ehprof_exec_mapping *code)
{
	struct spills *spills = spills_of(walk);
	const struct ehprof_stack_copy *spill = spills->spill;
	const struct ehprof_mapping *mapping =
		search(stack_copy_mappings(spill), spill->nr_mappings, address);
	uint64_t frame;

	if (!mapping && spill->request_id) {
		enum ehprof_stop_reason end = deferred_maps_find(
			spills->rec, &spills->late, spill->request_id, address,
			spills->time_ns, &mapping, &spills->unread);

		/* The pc was in a mapping, so that one has gone since. */
		if (end)
			return walk->nr_frames ? end : EHPROF_STOP_LOCK_BUSY;
		spills->used_late = true;
	}
	if (!mapping)
		return spill->nr_mappings ? EHPROF_STOP_NO_MAPPING :
					    EHPROF_STOP_LOCK_BUSY;
	frame = address + mapping->bias;
	code->start = mapping->start;
	code->end = mapping->end;
	code->bias = mapping->bias;
	code->dso = frame & EHPROF_FRAME_IN_DSO ?
			    dso_cache_get(spills->rec, EHPROF_FRAME_ID(frame)) :
			    NULL;
	return EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_table(struct ehprof_unwinder *walk,
					  void *object, uint64_t frame,
					  struct ehprof_table *table)
{
	struct dso *known = object;
	const struct kept_chunk *kept =
		dso_cache_find_chunk(known, EHPROF_FRAME_OFFSET(frame));

	if (!kept) {
		spills_of(walk)->missing_frame = frame;
		return known->failed ? EHPROF_STOP_NO_FILE :
				       EHPROF_STOP_NOT_LOADED;
	}
	table->first_frame =
		EHPROF_FRAME(known->id, 0) + kept->chunk->start + known->lead;
	table->index = kept->chunk->index;
	table->bytes = kept->chunk->bytes;
	table->nr_entries = kept->chunk->nr_entries;
	table->size = kept->chunk->size;
	return EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *walk,
					   uint64_t address,
					   struct ehprof_memory_range *window)
{
	const struct ehprof_stack_copy *spill = spills_of(walk)->spill;
	const struct ehprof_segment *extent = stack_copy_segments(spill);

	for (unsigned int i = 0; i < spill->nr_segments; i++) {
		if (address < extent->address)
			return i ? EHPROF_STOP_UNREADABLE :
				   EHPROF_STOP_COPY_SHORT;
		if (address - extent->address < extent->size) {
			window->start = extent->address;
			window->end = extent->address + extent->size;
			window->bias = (unsigned long)(extent + 1) -
				       (unsigned long)extent->address;
			return EHPROF_STOP_NONE;
		}
		extent = segment_next(extent);
	}
	return address < spill->copy_end ? EHPROF_STOP_UNREADABLE :
					   EHPROF_STOP_COPY_SHORT;
}

static const struct ehprof_unwinder_ops operations = { find_mapping, find_table,
						       find_memory };

struct spills *spills_new(void)
{
	struct spills *spills = xcalloc(1, sizeof(*spills));
	char *cache = xcalloc(1, ehprof_cache_size() + 64);

	spills->cache_memory = cache;
	spills->walk.ops = &operations;
	spills->walk.cache = (void *)(cache + (-(uintptr_t)cache & 63));
	spills->walk.scratch = xcalloc(1, ehprof_scratch_size());
	spills->walk.max_frames = EHPROF_MAX_USER_FRAMES;
	return spills;
}

void spills_free(struct spills *spills)
{
	if (!spills)
		return;
	vec_for_each(waiting, &spills->waiting)
		free(*waiting);
	deferred_maps_expire(&spills->late, UINT64_MAX);
	vec_free(&spills->waiting);
	vec_free(&spills->finished);
	free(spills->walk.scratch);
	free(spills->cache_memory);
	free(spills);
}

void spills_forget_rules(struct spills *spills)
{
	memset(spills->walk.cache, 0, ehprof_cache_size());
}

/* The frame that the walk's registers are at, or 0 if it is in no mapping. */
static uint64_t current_frame(struct ehprof_unwinder *walk)
{
	uint64_t address =
		walk->regs.pc - !!(walk->regs.flags & EHPROF_REGS_CALLER);
	struct ehprof_exec_mapping code;

	return find_mapping(walk, address, &code) ? 0 : address + code.bias;
}

static void begin(struct recorder *rec, const struct ehprof_sample *sample)
{
	struct spills *spills = rec->spills;

	spills->rec = rec;
	spills->spill = sample_stack_copy(sample);
	spills->time_ns = sample->time_ns;
	spills->unread = NULL;
	spills->used_late = false;
	memcpy(&spills->walk.regs, spills->spill->regs,
	       sizeof(spills->spill->regs));
}

/* Walks on, and returns the result as a sample that has no spill. */
static struct ehprof_sample *resume(struct recorder *rec,
				    const struct ehprof_sample *sample)
{
	struct spills *spills = rec->spills;
	struct ehprof_unwinder *walk = &spills->walk;
	size_t script_bytes = sample->nr_interp * sizeof(uint64_t);
	struct ehprof_sample *whole;
	enum ehprof_stop_reason end;

	vec_reserve(&spills->finished, sample_bytes(sample) / sizeof(uint64_t) +
					       EHPROF_MAX_USER_FRAMES);
	whole = (void *)spills->finished.items;
	memcpy(whole, sample, sample_bytes(sample) - script_bytes);
	begin(rec, sample);
	walk->frames = (uint64_t *)(whole + 1) + whole->nr_kernel;
	walk->nr_frames = sample->nr_user;
	walk->budget = BUDGET;
	end = ehprof_unwind(walk);

	/* A walk that can go no further still knows the frame that it is at. */
	if (end == EHPROF_STOP_NOT_LOADED && walk->nr_frames < walk->max_frames)
		walk->frames[walk->nr_frames++] = spills->missing_frame;
	if (sample->stop_reason == EHPROF_STOP_LOCK_BUSY &&
	    !spills->spill->nr_segments && !stop_reason_is_complete(end) &&
	    end != EHPROF_STOP_NOT_LOADED)
		end = EHPROF_STOP_LOCK_BUSY;
	memcpy(walk->frames + walk->nr_frames, sample_interp_words(sample),
	       script_bytes);
	whole->nr_user = (uint16_t)walk->nr_frames;
	whole->stop_reason = end;
	return whole;
}

static void want(struct recorder *rec, uint64_t frame)
{
	if (frame & EHPROF_FRAME_IN_DSO)
		dso_cache_want_chunk(rec,
				     dso_cache_get(rec, EHPROF_FRAME_ID(frame)),
				     EHPROF_FRAME_OFFSET(frame));
}

/* Asks for what the walk that has just ended with @end could go on with. */
static struct need ask_for_more(struct recorder *rec,
				enum ehprof_stop_reason end)
{
	struct spills *spills = rec->spills;
	uint32_t request_id = spills->spill->request_id;

	if (end == EHPROF_STOP_NOT_LOADED) {
		want(rec, spills->missing_frame);
		return (struct need){ NEED_CHUNK, spills->missing_frame };
	}
	if (end == EHPROF_STOP_LOCK_BUSY && spills->unread) {
		dso_cache_want_headers(rec, spills->unread);
		return (struct need){ NEED_HEADERS,
				      EHPROF_FRAME(spills->unread->id, 0) };
	}
	if (end == EHPROF_STOP_LOCK_BUSY && request_id &&
	    !deferred_maps_have(&spills->late, request_id))
		return (struct need){ NEED_MAPPINGS };
	return (struct need){ NEED_NOTHING };
}

/* Delivers @sample, or returns false and says in @need what it waits for. */
static bool attempt(struct recorder *rec, const struct ehprof_sample *sample,
		    bool last_chance, struct need *need)
{
	const struct ehprof_sample *whole = resume(rec, sample);

	drain_priority_check();
	*need = ask_for_more(rec, whole->stop_reason);
	if (need->kind != NEED_NOTHING && !last_chance)
		return false;
	rec->stats.deferred_maps += rec->spills->used_late;
	recorder_deliver(rec, whole);
	return true;
}

/*
 * Script functions and perf maps go with their process, which may exit while a
 * sample waits. So they are read for as much of the stack as is known.
 */
static void read_names_early(struct recorder *rec)
{
	const struct ehprof_sample *part = (void *)rec->spills->finished.items;
	struct runtime_stack stack = runtime_stack_of(part);

	if (rec->opts.no_symbols ||
	    (!stack.nr_interp && !runtimes_has_jit_code(&stack)))
		return;
	/* What is read is freed when the process is swept. */
	processes_get(rec, part);
	runtimes_notice(rec->runtimes, &stack);
}

void spills_add(struct recorder *rec, const struct ehprof_sample *sample)
{
	const struct ehprof_stack_copy *spill = sample_stack_copy(sample);
	struct spills *spills = rec->spills;
	size_t size = sample->record.size;
	struct waiting *waiting;
	struct need need;

	if (!spill) {
		recorder_deliver(rec, sample);
		return;
	}
	/* The module may lack a chunk that the reader has. */
	if (sample->stop_reason == EHPROF_STOP_NOT_LOADED) {
		begin(rec, sample);
		want(rec, current_frame(&spills->walk));
	}
	if (attempt(rec, sample,
		    spills->waiting_bytes + size > rec->limits.waiting_bytes,
		    &need))
		return;
	read_names_early(rec);
	waiting = xmalloc(sizeof(*waiting) + size);
	waiting->arrived_ns = rec->now_ns;
	waiting->need = need;
	memcpy(waiting->record, sample, size);
	spills->waiting_bytes += size;
	vec_push(&spills->waiting, waiting);
}

void spills_add_mappings(struct recorder *rec,
			 const struct ehprof_mappings *list)
{
	deferred_maps_add(&rec->spills->late, list, rec->now_ns);
}

static bool can_go_on(struct recorder *rec, const struct waiting *waiting)
{
	const struct ehprof_sample *sample = (const void *)waiting->record;
	const struct need *need = &waiting->need;
	struct dso *known;
	const struct job *job;

	if (need->kind == NEED_MAPPINGS)
		return deferred_maps_have(
			&rec->spills->late,
			sample_stack_copy(sample)->request_id);
	known = dso_cache_get(rec, EHPROF_FRAME_ID(need->frame));
	job = &known->jobs[JOB_TABLES];
	if (known->failed || (!job->asked_ns && !job->working_ns))
		return true;
	if (need->kind == NEED_HEADERS)
		return known->has_headers;
	return dso_cache_find_chunk(known, EHPROF_FRAME_OFFSET(need->frame));
}

void spills_retry(struct recorder *rec, bool give_up)
{
	struct spills *spills = rec->spills;
	size_t kept = 0;

	vec_for_each(each, &spills->waiting) {
		struct waiting *waiting = *each;
		const struct ehprof_sample *sample = (void *)waiting->record;
		bool last_chance =
			give_up ||
			rec->now_ns - waiting->arrived_ns >
				(waiting->need.kind == NEED_MAPPINGS ?
					 DEFERRED_MAPS_PATIENCE_NS :
					 TABLE_PATIENCE_NS);

		if ((last_chance || can_go_on(rec, waiting)) &&
		    attempt(rec, sample, last_chance, &waiting->need)) {
			spills->waiting_bytes -= sample->record.size;
			free(waiting);
		} else {
			spills->waiting.items[kept++] = waiting;
		}
	}
	spills->waiting.count = kept;
	deferred_maps_expire(&spills->late,
			     MIN(rec->now_ns, spills_oldest_ns(spills)));
}

uint64_t spills_oldest_ns(const struct spills *spills)
{
	return spills->waiting.count ? spills->waiting.items[0]->arrived_ns :
				       UINT64_MAX;
}
