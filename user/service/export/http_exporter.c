// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sends an entry to a server, by three rules that never read its error texts:
 *
 * 1. Each service has its own requests, and waits for no other.
 * 2. A large request that is declined is sent again, smaller.
 * 3. Samples are given up only while the server takes newer profiles. If their
 *    age may be the cause, they are kept as a file.
 *
 * Samples are acknowledged in the spool as each answer comes, so none is sent twice
 * unless an answer is lost.
 */
#include "service/export/http_exporter.h"

#include "profile/subset.h"
#include "service/export/service_groups.h"
#include "service/export/upload_budget.h"
#include "util/log.h"
#include "util/clock.h"
#include "util/memory_turns.h"

#define MAX_SAMPLES 10000 /* in a request; Pyroscope takes 16,000 */
#define BYTES_PER_TIME 64
#define SMALL_REQUEST_BYTES (4 << 10)
#define MAX_BYTES_IN_FLIGHT (512 << 10)
#define FIRST_PUSHES 8 /* at once; each that is taken allows one more */
#define MAX_SAMPLES_PER_MS 32
/* After this many, an error of the server's is taken to be the entry's fault. */
#define MAX_FAILURES 16
/* How old a profile Pyroscope takes, by default. */
#define USUAL_MAX_AGE_NS (3600 * NS_PER_SECOND)
/* So a long upload is dated this long before its end. */
#define MAX_DATED_AGE_NS (1800 * SECOND_NS)
#define SECOND_NS ((int64_t)NS_PER_SECOND)
/* A clock that shows a time before 2024 has not been set. */
#define EARLIEST_TIME_NS (1704067200 * SECOND_NS)

struct http_exporter {
	struct exporter exporter;
	struct endpoint_client *client;
	struct upload_budget budget;
};

struct push {
	struct group *group;
	size_t count; /* from the group's next sample on */
	struct post post;
};

struct job {
	const char *name;
	struct endpoint_client *client;
	struct attempt *attempt;
	const struct profile *profile;
	struct upload_budget *budget; /* NULL if there is none */
	VEC(uint32_t) kept; /* samples */
	struct service_groups groups;
	struct pprof_ids ids;
	int64_t time_ns;
	unsigned int unavailable; /* answers in a row */

	/* Several go at once, as Pyroscope holds each for up to half a second. */
	struct push pushes[HTTP_MAX_CALLS];
	struct http_call calls[HTTP_MAX_CALLS];
	size_t nr_pushes;
};

static void clear_pushes(struct job *job)
{
	for (size_t i = 0; i < job->nr_pushes; i++)
		endpoint_client_clear(&job->pushes[i].post, &job->calls[i]);
	job->nr_pushes = 0;
}

static void job_free(struct job *job)
{
	clear_pushes(job);
	vec_free(&job->kept);
	service_groups_free(&job->groups);
	pprof_ids_free(&job->ids);
}

/* Passes over acknowledged samples, and counts up to @most of those that follow. */
static size_t next_run(const struct job *job, struct group *group, size_t most)
{
	size_t count = 0;

	while (count < most && group->next + count < group->count) {
		if (!spool_entry_is_acked(job->attempt->entry,
					  group->samples[group->next + count]))
			count++;
		else if (count)
			break;
		else
			group->next++;
	}
	return count;
}

static void acknowledge(struct job *job, const uint32_t *samples, size_t count)
{
	for (size_t i = 0; i < count; i++)
		spool_entry_ack(job->attempt->entry, samples[i]);
	spool_update(job->attempt->spool, job->attempt->entry);
}

/* What a profile that ended just now would have as its time. */
static int64_t present_time_ns(const struct job *job)
{
	return endpoint_client_boot_ns(job->client) +
	       (int64_t)clock_read_ns(CLOCK_BOOTTIME) -
	       job->profile->duration_ns;
}

/*
 * Pyroscope's v1 storage keeps one profile of a series for each millisecond. So
 * a group is split only at multiples of this number, and a part is dated by its
 * place in the group, within the first half of the interval. That needs no
 * state, and so holds across retries and restarts.
 */
static size_t samples_per_ms(const struct job *job, const struct group *group)
{
	uint64_t span_ms = (uint64_t)job->profile->duration_ns / NS_PER_MS / 2;

	return (size_t)MIN(group->count / MAX(span_ms, 1) + 1,
			   MAX_SAMPLES_PER_MS);
}

static void write_push(struct job *job, struct push *push)
{
	struct group *group = push->group;
	size_t step = samples_per_ms(job, group);
	struct push_batch batch = {
		.profile = job->profile,
		.samples = group->samples + group->next,
		.start_ns = group->restamped ? present_time_ns(job) :
					       job->time_ns,
		.delayed = group->restamped,
		.max_depth = job->attempt->config->max_depth,
		.ids = &job->ids,
	};

	batch.time_ns = batch.start_ns +
			MAX(job->profile->duration_ns - MAX_DATED_AGE_NS, 0) +
			(int64_t)(group->next / step * NS_PER_MS);
	group->max_samples = group->max_samples ?: MAX_SAMPLES;
	for (;; group->max_samples = push->count / 2) {
		batch.count = push->count = next_run(
			job, group, MAX(group->max_samples / step, 1) * step);
		batch.max_times = MIN(MIN(group->max_samples, PUSH_MAX_TIMES),
				      job->attempt->max_bytes / BYTES_PER_TIME);
		endpoint_client_write(job->client, &batch, &push->post);
		if (push->post.body.size <= job->attempt->max_bytes ||
		    push->count <= step)
			return;
	}
}

static struct error *write_pushes(struct job *job)
{
	uint64_t taken = job->attempt->pushes - job->attempt->failed_pushes;
	/* Under a budget, one connection with one handshake serves them all. */
	uint64_t most = job->budget ? 1 :
				      MIN(FIRST_PUSHES + taken, HTTP_MAX_CALLS);
	size_t bytes = 0;
	IN_MEMORY_TURN();

	vec_for_each(group, &job->groups.list) {
		struct push *push = &job->pushes[job->nr_pushes];

		if (job->nr_pushes == most || bytes >= MAX_BYTES_IN_FLIGHT)
			break;
		if (!next_run(job, group, 1))
			continue;
		push->group = group;
		job->nr_pushes++;
		write_push(job, push);
		TRY(endpoint_client_prepare(job->client, &push->post,
					    &job->calls[push - job->pushes]));
		bytes += push->post.body.size;
	}
	return NULL;
}

/* Logs the first loss of each profile. */
static void record_loss(struct job *job, enum spool_outcome outcome,
			const char *message, const char *reason)
{
	struct spool_entry *entry = job->attempt->entry;

	if (entry->retry.outcome == OUTCOME_DELIVERED)
		log_error(message, "destination", job->name, "taken",
			  LOG_TIME(entry->time_ns), "reason", reason);
	entry->retry.outcome = outcome;
}

/* Keeps or drops the group's next @count samples, or else has them restamped. */
static void give_up(struct job *job, struct group *group, size_t count,
		    bool late, const char *reason)
{
	enum late_action action = job->attempt->config->late_action;
	const uint32_t *samples = group->samples + group->next;
	bool keep = action == LATE_KEEP && spool_can_keep(job->attempt->spool);

	if (late && action == LATE_RESTAMP) {
		group->restamped = true;
		group->max_samples = MAX_SAMPLES;
		return;
	}
	group->next += count;
	if (late)
		record_loss(job, OUTCOME_TOO_LATE,
			    keep ? "keeping a late profile as a file" :
				   "dropped a late profile",
			    reason);
	else
		record_loss(job, OUTCOME_REFUSED,
			    "the server refused a profile", reason);
	if (!keep ||
	    (!late && job->attempt->entry->retry.failures < MAX_FAILURES)) {
		acknowledge(job, samples, count);
		return;
	}
	for (size_t i = 0; i < count; i++)
		if (!spool_entry_is_acked(job->attempt->entry, samples[i]))
			vec_push(&job->kept, samples[i]);
}

/* The file holds only what the server lacks, so that the two add up. */
static struct error *write_kept(struct job *job)
{
	AUTO_SUBSET struct subset subset = { .from = job->profile };

	subset_start(&subset);
	vec_for_each(sample, &job->kept)
		subset_sample(&subset, *sample, NULL, 0);
	/* This comes last, so that the samples' times move with it. */
	subset.to->time_ns = job->time_ns;
	TRY(spool_keep(job->attempt->spool, subset.to,
		       job->attempt->entry->event));
	acknowledge(job, job->kept.items, job->kept.count);
	return NULL;
}

/*
 * The service's bit in retry_state.refused. If two services share a bit, the
 * only harm is that a refusal is confirmed one try sooner.
 */
static uint64_t service_bit(const struct group *group)
{
	return 1ULL << group->samples[0] % 64;
}

/* Shrinks @push or gives it up. Returns false if it must wait for a retry. */
static bool handle_failure(struct job *job, const struct push *push,
			   enum response_class response, int status,
			   const char *reason)
{
	const struct spool_entry *entry = job->attempt->entry;
	uint64_t newest_taken = job->attempt->newest_taken;
	struct group *group = push->group;
	size_t rest = status == 413 ? push->count : group->count - group->next;
	uint64_t age_ns =
		group->restamped || status == 413 ?
			0 :
			(uint64_t)llabs(present_time_ns(job) - job->time_ns);
	/* A fresh profile waits up to an interval for a newer one to pass. */
	bool late = age_ns > 2 * MAX(job->attempt->config->interval_ns,
				     (uint64_t)job->profile->duration_ns) +
				     10 * NS_PER_SECOND;
	/* One refusal may be the first of a server that now refuses everything. */
	bool confirmed = age_ns > USUAL_MAX_AGE_NS ||
			 (entry->retry.refused & service_bit(group) &&
			  newest_taken > entry->retry.newest);

	if (response == RESPONSE_UNAVAILABLE)
		return false;
	if (status != 500 && push->count > samples_per_ms(job, group) &&
	    (status == 413 || push->post.body.size > SMALL_REQUEST_BYTES))
		group->max_samples = MAX(push->count / 4, 1);
	else if (newest_taken <= entry->number)
		return false;
	else if (response == RESPONSE_REFUSED && confirmed)
		give_up(job, group, rest, late, reason);
	else if (response == RESPONSE_DECLINED && status != 429 &&
		 entry->retry.failures >= MAX_FAILURES)
		give_up(job, group, rest, false, reason);
	else
		return false;
	return true;
}

/* Acknowledges samples at once, since the other answers may take long. */
static void on_answer(void *context, struct http_call *call)
{
	struct job *job = context;
	const struct push *push = &job->pushes[call - job->calls];
	AUTO_FREE char *rejection = NULL;

	job->attempt->pushes++;
	job->attempt->reached |= !call->unsent;
	job->attempt->bytes += call->err ? 0 : push->post.packed.size;
	if (endpoint_client_classify(call) != RESPONSE_TAKEN)
		return;
	acknowledge(job, push->group->samples + push->group->next, push->count);
	job->attempt->progress = true;
	job->attempt->restamped |= push->group->restamped;
	rejection = endpoint_client_rejection(job->client, &call->answer);
	if (rejection)
		record_loss(job, OUTCOME_REFUSED,
			    "the server refused a profile", rejection);
}

static struct error *check_answer(struct job *job, const struct push *push,
				  const struct http_call *call)
{
	enum response_class response = endpoint_client_classify(call);
	struct attempt *attempt = job->attempt;
	AUTO_FREE char *reason = NULL;

	job->unavailable =
		response == RESPONSE_UNAVAILABLE ? job->unavailable + 1 : 0;
	if (response == RESPONSE_TAKEN)
		return NULL;
	attempt->failed_pushes++;
	reason = endpoint_client_reason(job->client, call);
	if (handle_failure(job, push, response, call->answer.status, reason))
		return NULL;
	push->group->next = push->group->count;
	if (response == RESPONSE_REFUSED)
		attempt->refused |= service_bit(push->group);
	attempt->status = call->answer.status;
	attempt->retry_after_seconds = MAX(attempt->retry_after_seconds,
					   call->answer.retry_after_seconds);
	return error_new("%s", reason);
}

/* Returns false if the calls must wait for the budget. */
static bool send_calls(struct job *job, http_done_fn *done)
{
	if (job->budget &&
	    !upload_budget_pay(job->budget, job->attempt, &job->calls->request))
		return false;
	endpoint_client_send(job->client, job->calls, job->nr_pushes, done,
			     job);
	if (job->budget)
		upload_budget_settle(job->budget, job->calls);
	return true;
}

/* Tries every service, unless the server seems to be down. */
static struct error *push_all(struct job *job)
{
	struct error *first = NULL;

	while (job->unavailable < FIRST_PUSHES) {
		struct error *err = write_pushes(job);

		if (err || !job->nr_pushes || !send_calls(job, on_answer))
			return error_first(first, err);
		for (size_t i = 0; i < job->nr_pushes; i++)
			first = error_first(first,
					    check_answer(job, &job->pushes[i],
							 &job->calls[i]));
		clear_pushes(job);
	}
	return first;
}

/* Sends an empty request, since any answer tells the server's time. */
static struct error *ask_time(struct job *job)
{
	AUTO_FREE char *reason = NULL;

	job->nr_pushes = 1;
	TRY(endpoint_client_prepare(job->client, &job->pushes->post,
				    job->calls));
	if (send_calls(job, NULL) && job->calls->err)
		reason = endpoint_client_reason(job->client, job->calls);
	clear_pushes(job);
	return reason ? error_new("%s", reason) : NULL;
}

/* A profile of this boot is dated by its uptime, as the clock may have been set. */
static struct error *choose_time(struct job *job)
{
	const struct spool_entry *entry = job->attempt->entry;

	if (present_time_ns(job) < EARLIEST_TIME_NS)
		TRY(ask_time(job));
	if (present_time_ns(job) < EARLIEST_TIME_NS)
		return error_new("the clock is not set");
	job->time_ns = endpoint_client_boot_ns(job->client) +
		       (int64_t)entry->uptime_ns;
	if (!entry->this_boot ||
	    llabs(job->time_ns - entry->time_ns) <= SECOND_NS)
		job->time_ns = entry->time_ns;
	vec_for_each(group, &job->groups.list)
		if (job->time_ns < EARLIEST_TIME_NS)
			give_up(job, group, group->count, true,
				"the clock was not set when it was taken");
	return NULL;
}

static struct error *send_entry(struct exporter *exporter,
				struct attempt *attempt)
{
	struct http_exporter *self = (struct http_exporter *)exporter;
	struct config *config = attempt->config;
	AUTO_PROFILE struct profile *profile = NULL;
	CLEANUP(job_free) struct job job = { .attempt = attempt };
	struct error *err = spool_entry_profile(attempt->entry, &profile);

	job.name = exporter->ops->name;
	if (err) {
		record_loss(&job, OUTCOME_DAMAGED,
			    "dropped a damaged spool file", err->message);
		error_free(err);
		return NULL;
	}
	endpoint_client_follow(&self->client, job.name, config,
			       exporter->ops == &otlp_exporter ?
				       &config->otlp :
				       &config->pyroscope);
	job.client = self->client;
	if (config->upload_budget) {
		job.budget = &self->budget;
		TRY(upload_budget_fit(job.budget, job.client, attempt,
				      &profile));
	}
	job.profile = profile;
	service_groups_find(&job.groups, profile, NULL);
	TRY(choose_time(&job));
	err = push_all(&job);
	if (attempt->restamped)
		log_warn("sent a late profile under the present time",
			 "destination", job.name, "taken",
			 LOG_TIME(attempt->entry->time_ns), "label",
			 LABEL_DELAYED "=true");
	return error_first(job.kept.count ? write_kept(&job) : NULL, err);
}

static struct error *open_exporter(const struct config *config,
				   struct exporter **out)
{
	struct http_exporter self = { .budget.updated_ns =
					      clock_monotonic_ns() };

	*out = xmemdup(&self, sizeof(self));
	return NULL;
}

static void close_exporter(struct exporter *exporter)
{
	endpoint_client_free(((struct http_exporter *)exporter)->client);
	free(exporter);
}

static bool pyroscope_is_set(const struct config *config)
{
	return config->pyroscope.url.authority;
}

static bool otlp_is_set(const struct config *config)
{
	return config->otlp.url.authority;
}

#define HTTP_OPS \
	.open = open_exporter, .send = send_entry, .close = close_exporter

const struct exporter_ops pyroscope_exporter = { .name = "pyroscope",
						 .is_set = pyroscope_is_set,
						 HTTP_OPS };
const struct exporter_ops otlp_exporter = { .name = "otlp",
					    .is_set = otlp_is_set,
					    HTTP_OPS };
