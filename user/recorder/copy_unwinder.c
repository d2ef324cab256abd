// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finishes the stacks that the module could not, and keeps those that must wait. The
 * copies of stack memory go no further than the unwinder and the walkers.
 */
#include "recorder/copy_unwinder.h"

#include "backend/thread_state.h"
#include "recorder/copy_resume.h"
#include "recorder/drain_priority.h"
#include "recorder/walk_choice.h"

/* How long a copy waits for a file, and for a slow CPU. */
#define TABLE_PATIENCE_NS (20 * NS_PER_SECOND)
#define WORKING_PATIENCE_NS (120 * NS_PER_SECOND)
/* While nothing new has come, the copies that wait are looked at this seldom. */
#define RETRY_GAP_NS (50 * NS_PER_MS)

/* What a stack copy waits for. */
struct need {
	enum {
		NEED_NOTHING,
		NEED_MAPPINGS,
		NEED_HEADERS, /* of the DSO that @frame is in */
		NEED_TABLE, /* that @frame is in */
		NEED_WALKER, /* to know whether the DSO that @frame is in has one */
		NEED_WALK,
	} kind;
	uint64_t frame;
};

struct waiting {
	uint64_t arrived_ns;
	struct need need;
	bool used_deferred;
	struct ehprof_sample *sample; /* as far as it has been unwound */
	struct walk_job *job; /* with NEED_WALK */
};

struct copy_unwinder {
	struct copy_resume resume;
	copy_sink_fn *sink;
	void *context;

	VEC(struct waiting) waiting; /* oldest first */
	size_t waiting_bytes;
	uint64_t next_retry_ns,
		nr_announced; /* the latter as of the last retry */
	uint64_t working_ns; /* when the loaders were last seen to be just slow */
};

void copy_unwinder_forget_rules(struct copy_unwinder *self)
{
	copy_resume_forget_rules(&self->resume);
}

struct copy_unwinder *copy_unwinder_new(struct dso_loader *loader,
					copy_sink_fn *sink, void *context)
{
	struct copy_unwinder *self = xcalloc(1, sizeof(*self));

	self->resume.loader = loader;
	self->resume.dsos = loader->cache;
	self->sink = sink;
	self->context = context;
	if (WITH_WALKERS)
		self->resume.walkers =
			runtimes_walkers(loader->context.runtimes);
	copy_resume_init(&self->resume);
	return self;
}

/* A job that is not done takes the sample with it. */
static void free_sample(struct copy_unwinder *self, struct waiting *waiting)
{
	if (WITH_WALKERS && waiting->job) {
		if (walkers_abandon_job(self->resume.walkers, waiting->job))
			waiting->sample = NULL;
		else
			walk_job_free(waiting->job);
		waiting->job = NULL;
	}
	free(waiting->sample);
}

void copy_unwinder_free(struct copy_unwinder *self)
{
	vec_for_each(waiting, &self->waiting)
		free_sample(self, waiting);
	vec_free(&self->waiting);
	copy_resume_free(&self->resume);
	free(self);
}

static void want(struct copy_unwinder *self, uint64_t frame)
{
	if (frame & EHPROF_FRAME_IN_DSO)
		dso_loader_want_table(self->resume.loader, frame,
				      self->resume.time_ns);
}

/* Asks for what the unwind that has just stopped for @reason could go on with. */
static struct need ask_for_more(struct copy_unwinder *self,
				enum ehprof_stop_reason reason)
{
	uint32_t request_id = self->resume.copy->request_id;

	if (WITH_WALKERS && reason == EHPROF_STOP_NOT_LOADED) {
		if (self->resume.generated == GENERATED_MET)
			return (struct need){ NEED_WALK };
		if (self->resume.generated && self->resume.unread)
			return (struct need){
				NEED_WALKER,
				EHPROF_FRAME(self->resume.unread->id, 0)
			};
	}
	if (reason == EHPROF_STOP_NOT_LOADED) {
		want(self, self->resume.missing_frame);
		return (struct need){ NEED_TABLE, self->resume.missing_frame };
	}
	if (reason == EHPROF_STOP_LOCK_BUSY && self->resume.unread) {
		dso_loader_want_headers(self->resume.loader,
					self->resume.unread);
		return (struct need){
			NEED_HEADERS, EHPROF_FRAME(self->resume.unread->id, 0)
		};
	}
	if (reason == EHPROF_STOP_LOCK_BUSY && request_id &&
	    !deferred_map_lists_have(&self->resume.deferred, request_id))
		return (struct need){ NEED_MAPPINGS };
	return (struct need){ NEED_NOTHING };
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
	bool is_walked =
		WITH_WALKERS && waiting->job &&
		walkers_job_is_done(self->resume.walkers, waiting->job);
	const struct ehprof_sample *result = copy_resume_unwind(
		&self->resume, sample, is_walked ? waiting->job : NULL);

	drain_priority_check();
	waiting->need = ask_for_more(self, result->stop_reason);
	waiting->used_deferred |= self->resume.used_deferred;
	if (waiting->need.kind == NEED_NOTHING || last_chance) {
		self->sink(self->context, result,
			   waiting->used_deferred ?
				   COPY_FINISHED_BY_DEFERRED_MAPS :
				   COPY_FINISHED);
		return NULL;
	}
	if (is_walked || (WITH_WALKERS && waiting->need.kind == NEED_WALK) ||
	    (waiting->need.kind == NEED_TABLE &&
	     self->resume.nr_unwound > sample->nr_user))
		return copy_resume_advance(&self->resume, sample);
	return sample;
}

static void ask_for_walk(struct copy_unwinder *self, struct waiting *waiting)
{
	if (!WITH_WALKERS || !waiting->sample ||
	    waiting->need.kind != NEED_WALK)
		return;
	waiting->job = walk_choice_ask(self->resume.walkers,
				       &self->resume.deferred, waiting->sample);
	/* No drain need follow the reading of a thread that is at rest. */
	if (waiting->sample->record.flags & SAMPLE_HELD)
		walkers_start(self->resume.walkers);
}

void copy_unwinder_add(struct copy_unwinder *self,
		       const struct ehprof_sample *sample)
{
	struct waiting waiting = { .arrived_ns = self->resume.dsos->now_ns };
	const struct ehprof_sample *left;

	if (!sample_stack_copy(sample)) {
		self->sink(self->context, sample, COPY_FINISHED);
		return;
	}
	/* The module may lack a table that the reader has. */
	if (sample->stop_reason == EHPROF_STOP_NOT_LOADED)
		want(self, copy_resume_first_frame(&self->resume, sample));
	left = attempt(self, sample,
		       self->waiting_bytes + sample->record.size >
			       self->resume.dsos->limits->waiting_bytes,
		       &waiting);
	if (!left)
		return;
	self->sink(self->context, (void *)self->resume.finished.items,
		   COPY_WAITS);
	waiting.sample = left == sample ? xmemdup(left, left->record.size) :
					  (void *)left;
	self->waiting_bytes += left->record.size;
	ask_for_walk(self, &waiting);
	vec_push(&self->waiting, waiting);
}

void copy_unwinder_add_mappings(struct copy_unwinder *self,
				const struct ehprof_mappings *list)
{
	deferred_map_lists_add(&self->resume.deferred, list,
			       self->resume.dsos->now_ns);
	self->next_retry_ns = 0;
}

static bool can_go_on(struct copy_unwinder *self, const struct waiting *waiting)
{
	const struct ehprof_sample *sample = waiting->sample;
	const struct need *need = &waiting->need;
	struct dso *dso;

	if (need->kind == NEED_MAPPINGS)
		return deferred_map_lists_have(
			&self->resume.deferred,
			sample_stack_copy(sample)->request_id);
	if (WITH_WALKERS && need->kind == NEED_WALK)
		return walkers_job_is_done(self->resume.walkers, waiting->job);
	dso = dso_cache_get(self->resume.dsos, EHPROF_FRAME_ID(need->frame));
	if (!dso_loader_is_pending(dso))
		return true;
	if (WITH_WALKERS && need->kind == NEED_WALKER)
		return walk_choice_knows(dso);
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
	free_sample(self, waiting);
	waiting->sample = (void *)left;
	ask_for_walk(self, waiting);
	return left;
}

/* Returns a number that grows whenever a copy that waits may be able to go on. */
static uint64_t start_work(const struct copy_unwinder *self)
{
	return self->resume.dsos->nr_announced +
	       (WITH_WALKERS && self->resume.walkers ?
			walkers_start(self->resume.walkers) :
			0);
}

void copy_unwinder_retry(struct copy_unwinder *self, bool give_up)
{
	uint64_t now_ns = self->resume.dsos->now_ns,
		 patience_ns = TABLE_PATIENCE_NS;
	uint64_t nr_announced = start_work(self);
	size_t kept = 0;

	if (!give_up && now_ns < self->next_retry_ns &&
	    self->nr_announced == nr_announced)
		return;
	self->next_retry_ns = now_ns + RETRY_GAP_NS;
	self->nr_announced = nr_announced;
	if (self->waiting.count &&
	    now_ns - copy_unwinder_oldest_ns(self) > patience_ns / 2 &&
	    dso_loader_is_working(self->resume.loader))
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
	start_work(self);
	deferred_map_lists_expire(&self->resume.deferred,
				  MIN(self->resume.dsos->now_ns,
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
	return self->resume.missing_address;
}
