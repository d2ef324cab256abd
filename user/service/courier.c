// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes a parcel to a server, in as many requests as its limits need. Samples
 * are settled in the spool as each answer comes, so none is sent twice unless
 * an answer is lost. Several requests go at once, since Pyroscope holds each for
 * up to half a second.
 */
#include "service/carrier.h"
#include "service/link.h"
#include "service/log.h"
#include "util/clock.h"

#define MAX_SAMPLES 10000 /* in a request; Pyroscope takes 16,000 */
#define LEAST_KEPT_LIMIT (32 << 10)
#define SECOND_NS ((int64_t)NS_PER_SECOND)
/* A clock that shows a time before 2024 has not been set. */
#define EARLIEST_TIME_NS (1704067200 * SECOND_NS)

struct courier {
	struct carrier carrier;
	const char *name;
	const struct endpoint *(*select)(const struct settings *);
	struct link *link;
	size_t limit; /* bytes in a request, lowered as the server teaches us */
	unsigned int throttled; /* times in a row */
	bool healthy; /* else requests go one at a time */
};

struct push {
	struct batch batch;
	size_t nr_samples;
	struct post post;
};

struct job {
	struct courier *courier;
	struct attempt *attempt;
	const struct profile *profile;
	VEC(uint32_t) pending; /* samples, those of one service together */
	uint32_t *services; /* each sample's */
	size_t limit, max_series, max_samples;
	int64_t time_ns;
	bool delayed;

	/* The requests in hand, whose series point into @pending. */
	struct push pushes[HTTP_MAX_CALLS];
	struct http_call calls[HTTP_MAX_CALLS];
	size_t nr_pushes;
};

static void clear_pushes(struct job *job)
{
	for (size_t i = 0; i < job->nr_pushes; i++)
		link_clear(&job->pushes[i].post, &job->calls[i]);
	job->nr_pushes = 0;
}

static void job_free(struct job *job)
{
	clear_pushes(job);
	vec_free(&job->pending);
	free(job->services);
}

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void list_pending(struct job *job)
{
	const struct profile *profile = job->profile;
	AUTO_VEC VEC(uint64_t) order = { 0 };

	job->services = xcalloc(profile->samples.count + 1, sizeof(uint32_t));
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct profile_label *service = profile_find_label(
			profile, &profile->samples.items[i], LABEL_SERVICE);

		job->services[i] = service ? service->text : 0;
		if (!parcel_is_settled(job->attempt->parcel, i))
			vec_push(&order, (uint64_t)job->services[i] << 32 | i);
	}
	vec_sort(&order, by_value);
	vec_for_each(each, &order)
		vec_push(&job->pending, (uint32_t)*each);
}

static void fill_batch(const struct job *job, size_t first, struct push *push)
{
	size_t most = MIN(job->pending.count - first, job->max_samples);
	struct batch *batch = &push->batch;
	struct series *series = NULL;

	*batch = (struct batch){ job->profile, job->time_ns, job->delayed,
				 (uint32_t)job->attempt->settings->max_depth };
	for (push->nr_samples = 0; push->nr_samples < most;
	     push->nr_samples++) {
		const uint32_t *sample =
			&job->pending.items[first + push->nr_samples];

		if (!series ||
		    job->services[*sample] != job->services[*series->samples]) {
			if (batch->nr_series == job->max_series)
				return;
			series = &batch->series[batch->nr_series++];
			*series = (struct series){ sample, 0 };
		}
		series->count++;
	}
}

static struct error *write_push(struct job *job, size_t first,
				struct push *push)
{
	struct post *post = &push->post;

	for (;; job->max_samples = push->nr_samples / 2) {
		fill_batch(job, first, push);
		buf_truncate(&post->body, 0);
		buf_truncate(&post->query, 0);
		TRY(link_write(job->courier->link, &push->batch, &post->body,
			       &post->query));
		if (post->body.size <= job->limit || push->nr_samples <= 1)
			return NULL;
	}
}

static struct error *write_pushes(struct job *job)
{
	size_t most = job->courier->healthy ? HTTP_MAX_CALLS : 1;
	size_t first = 0, bytes = 0;

	while (job->nr_pushes < most && first < job->pending.count &&
	       bytes < job->limit / 2) {
		struct http_call *call = &job->calls[job->nr_pushes];
		struct push *push = &job->pushes[job->nr_pushes++];

		TRY(write_push(job, first, push));
		TRY(link_prepare(job->courier->link, &push->post, call));
		first += push->nr_samples;
		bytes += push->post.body.size;
	}
	return NULL;
}

/* @which has a bit for each series of the batch. Returns whether any was set. */
static bool settle(struct job *job, const struct push *push, uint64_t which)
{
	struct parcel *parcel = job->attempt->parcel;
	bool any = false;

	for (size_t i = 0; i < push->batch.nr_series; i++) {
		const struct series *series = &push->batch.series[i];

		if (!(which >> i & 1))
			continue;
		any = true;
		for (size_t j = 0; j < series->count; j++)
			parcel_settle(parcel, series->samples[j]);
	}
	if (any)
		spool_update(job->attempt->spool, parcel);
	return any;
}

static void forget_settled(struct job *job)
{
	size_t kept = 0;

	vec_for_each(sample, &job->pending)
		if (!parcel_is_settled(job->attempt->parcel, *sample))
			job->pending.items[kept++] = *sample;
	job->pending.count = kept;
}

/* Logs the first loss of each profile. */
static void note_loss(struct job *job, enum fate fate, const char *message,
		      const char *reason)
{
	if (job->attempt->fate == FATE_DELIVERED)
		log_error(message, "destination", job->courier->name, "taken",
			  LOG_TIME(job->attempt->parcel->time_ns), "reason",
			  reason);
	job->attempt->fate = fate;
}

/* Uptime dates a profile of this boot, whatever the clock has done since. */
static int64_t best_time_ns(const struct job *job)
{
	const struct parcel *parcel = job->attempt->parcel;
	int64_t time_ns = link_boot_time_ns(job->courier->link) +
			  (int64_t)parcel->uptime_ns;

	if (parcel->this_boot && llabs(time_ns - parcel->time_ns) > SECOND_NS)
		return time_ns;
	return parcel->time_ns;
}

static int64_t best_now_ns(const struct job *job)
{
	return link_boot_time_ns(job->courier->link) +
	       (int64_t)clock_read_ns(CLOCK_BOOTTIME);
}

static void handle_late(struct job *job, const char *reason)
{
	if (job->attempt->settings->drop_late) {
		note_loss(job, FATE_TOO_LATE, "dropped a late profile", reason);
		memset(job->attempt->parcel->settled, 0xff,
		       job->attempt->parcel->settled_size);
		return;
	}
	job->time_ns = best_now_ns(job) - job->profile->duration_ns;
	job->delayed = true;
}

static struct error *choose_time(struct job *job)
{
	/* Even the answer to an empty request tells the server's time. */
	if (best_now_ns(job) < EARLIEST_TIME_NS) {
		struct link *link = job->courier->link;

		job->nr_pushes = 1;
		TRY(link_prepare(link, &job->pushes->post, job->calls));
		link_send(link, job->calls, 1, NULL, NULL);
		TRY(TAKE(job->calls->err));
		clear_pushes(job);
	}
	if (best_now_ns(job) < EARLIEST_TIME_NS)
		return error_new("the clock is not set");
	job->time_ns = best_time_ns(job);
	if (job->time_ns < EARLIEST_TIME_NS)
		handle_late(job, "the clock was not set when it was taken");
	return NULL;
}

/* Returns false if no other time is left to try. */
static bool change_time(struct job *job, const struct push *push,
			const char *reason)
{
	int64_t best_ns = job->delayed ?
				  best_now_ns(job) - job->profile->duration_ns :
				  best_time_ns(job);

	if (push->batch.time_ns != job->time_ns)
		return true;
	if (llabs(best_ns - job->time_ns) > 120 * SECOND_NS)
		job->time_ns = best_ns;
	else if (!job->delayed)
		handle_late(job, reason);
	else
		return false;
	return true;
}

/* Notes what the server took at once, while other answers may be long coming. */
static void on_answer(void *context, struct http_call *call)
{
	struct job *job = context;
	const struct push *push = &job->pushes[call - job->calls];
	uint64_t taken = UINT64_MAX;

	if (call->err)
		return;
	if (link_verdict(&call->answer) != VERDICT_ACCEPTED)
		taken = ~link_failed_series(&call->answer,
					    push->batch.nr_series);
	job->attempt->progress |= settle(job, push, taken);
	job->attempt->bytes += push->post.packed.size;
}

static void accepted(struct job *job, const struct http_answer *answer)
{
	struct courier *courier = job->courier;
	AUTO_FREE char *rejection = link_rejection(courier->link, answer);

	if (rejection)
		note_loss(job, FATE_REFUSED, "the server refused a profile",
			  rejection);
	courier->throttled = 0;
	courier->limit = MIN(courier->limit, MAX(job->limit, LEAST_KEPT_LIMIT));
}

static void refused(struct job *job, const struct push *push,
		    const char *reason)
{
	/* One at a time, each service gets its own verdict. */
	if (push->batch.nr_series > 1) {
		job->max_series = 1;
		return;
	}
	note_loss(job, FATE_REFUSED, "the server refused a profile", reason);
	settle(job, push, UINT64_MAX);
}

/* A request that is larger than the server's burst would never pass. */
static void throttled(struct courier *courier, const struct push *push)
{
	size_t half = MAX(push->post.body.size / 2, LEAST_KEPT_LIMIT);

	if (!courier->healthy && ++courier->throttled % 2 == 0)
		courier->limit = MIN(courier->limit, half);
}

/* Returns whether the job can go on at once. */
static bool failed(struct job *job, const struct push *push,
		   enum verdict verdict, const char *reason)
{
	switch (verdict) {
	case VERDICT_WRONG_TIME:
		return change_time(job, push, reason);
	case VERDICT_TOO_LARGE:
		if (push->nr_samples == 1)
			refused(job, push, reason);
		else
			job->limit = MIN(job->limit, push->post.body.size / 2);
		return true;
	case VERDICT_REFUSED:
		refused(job, push, reason);
		return true;
	case VERDICT_SUSPECT:
		job->attempt->suspect = true;
		if (job->attempt->last_chance)
			refused(job, push, reason);
		return job->attempt->last_chance;
	case VERDICT_THROTTLED:
		throttled(job->courier, push);
		return false;
	default:
		return false;
	}
}

static struct error *judge(struct job *job, const struct push *push,
			   struct http_call *call)
{
	const struct http_answer *answer = &call->answer;
	enum verdict verdict = link_verdict(answer);
	struct attempt *attempt = job->attempt;
	AUTO_FREE char *reason = NULL;
	AUTO_FREE char *words = NULL;

	attempt->pushes++;
	if (!call->err && verdict == VERDICT_ACCEPTED) {
		accepted(job, answer);
		return NULL;
	}
	attempt->failed_pushes++;
	TRY(TAKE(call->err));
	words = link_reason(job->courier->link, buf_text(&answer->body),
			    answer->body.size);
	reason = xasprintf("HTTP %d%s%s", answer->status, *words ? ": " : "",
			   words);
	if (failed(job, push, verdict, reason))
		return NULL;
	attempt->status = answer->status;
	attempt->retry_after_seconds =
		MAX(attempt->retry_after_seconds, answer->retry_after_seconds);
	return error_new("%s", reason);
}

static struct error *push_some(struct job *job)
{
	struct error *last = NULL;

	TRY(write_pushes(job));
	link_send(job->courier->link, job->calls, job->nr_pushes, on_answer,
		  job);
	for (size_t i = 0; i < job->nr_pushes; i++) {
		struct error *err = judge(job, &job->pushes[i], &job->calls[i]);

		if (err) {
			error_free(last);
			last = err;
		}
	}
	job->courier->healthy = !last;
	clear_pushes(job);
	forget_settled(job);
	return last;
}

static void follow_settings(struct courier *courier, struct settings *settings)
{
	if (link_uses(courier->link, settings))
		return;
	link_free(courier->link);
	courier->link =
		link_new(courier->name, settings, courier->select(settings));
	courier->limit = (size_t)settings->max_push_size;
}

static struct error *carry(struct carrier *carrier, struct attempt *attempt)
{
	struct courier *courier =
		container_of(carrier, struct courier, carrier);
	AUTO_PROFILE struct profile *unpacked = NULL;
	CLEANUP(job_free)
	struct job job = { .courier = courier, .attempt = attempt };
	struct error *err = NULL;

	if (!attempt->profile)
		err = parcel_profile(attempt->parcel, &unpacked);
	if (err) {
		note_loss(&job, FATE_DAMAGED, "dropped a damaged spool file",
			  err->message);
		error_free(err);
		return NULL;
	}
	job.profile = attempt->profile ?: unpacked;
	follow_settings(courier, attempt->settings);
	job.limit = courier->limit;
	job.max_series = link_max_series(courier->link);
	job.max_samples = MAX_SAMPLES;
	TRY(choose_time(&job));
	list_pending(&job);
	while (job.pending.count)
		TRY(push_some(&job));
	attempt->restamped = job.delayed && attempt->progress;
	if (attempt->restamped)
		log_warn("sent a late profile under the present time",
			 "destination", courier->name, "taken",
			 LOG_TIME(attempt->parcel->time_ns), "label",
			 LABEL_DELAYED "=true");
	return NULL;
}

static void courier_free(struct carrier *carrier)
{
	struct courier *courier =
		container_of(carrier, struct courier, carrier);

	link_free(courier->link);
	free(courier);
}

struct carrier *
courier_new(const char *name,
	    const struct endpoint *(*select)(const struct settings *))
{
	struct courier *courier = xcalloc(1, sizeof(*courier));

	courier->carrier = (struct carrier){ carry, courier_free };
	courier->name = name;
	courier->select = select;
	return &courier->carrier;
}
