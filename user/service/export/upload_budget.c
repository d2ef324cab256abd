// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A token bucket. It holds an eighth of a day's budget, and the other seven flow in
 * evenly, so no 24 hours can pass the whole. Every try is paid for, taken or not.
 */
#include "service/export/upload_budget.h"

#include "profile/thin.h"
#include "service/export/service_groups.h"
#include "util/clock.h"
#include "util/map.h"

#define BUCKET_EIGHTHS 1
#define DAY_MS (86400 * 1000ULL)
/* What goes over the link beside a request's own text, in both directions. */
#define HTTP_BYTES 450 /* fixed headers, and those of the answer */
#define TCP_BYTES 600 /* the packets that open and close a connection */
#define TLS_BYTES 7000 /* a handshake, with a chain of three certificates */
#define BYTES_PER_PACKET_BYTE \
	16 /* for IP and TCP headers, and acknowledgements */
#define FAILED_CONNECTION_BYTES 400
/* About what a service and a set of labels take, with one stack each. */
#define LEAST_SERVICE_BYTES 1500
#define LEAST_SERIES_BYTES 500
/* An upload waits until those take this small a share of it. */
#define DETAIL_FACTOR 3

static uint64_t day_bytes(const struct config *config)
{
	return config->upload_budget /
	       (config->pyroscope.url.authority && config->otlp.url.authority ?
			2 :
			1);
}

static int64_t capacity(const struct config *config)
{
	return (int64_t)(day_bytes(config) / 8 * BUCKET_EIGHTHS);
}

static uint64_t inflow(const struct config *config)
{
	return day_bytes(config) - (uint64_t)capacity(config);
}

static uint64_t earned_in(const struct config *config, uint64_t ns)
{
	return inflow(config) * MIN(ns / NS_PER_MS, DAY_MS) / DAY_MS;
}

static uint64_t ns_to_earn(const struct config *config, uint64_t bytes)
{
	return (bytes * DAY_MS + inflow(config) - 1) / inflow(config) *
	       NS_PER_MS;
}

/* Time that has not yet earned a whole byte stays for the next call. */
static void refill(struct upload_budget *budget, const struct config *config)
{
	uint64_t now_ns = clock_monotonic_ns();
	uint64_t earned = earned_in(config, now_ns - budget->updated_ns);

	budget->credit += (int64_t)earned;
	budget->updated_ns += ns_to_earn(config, earned);
	if (budget->credit < capacity(config))
		return;
	budget->credit = capacity(config);
	budget->updated_ns = now_ns;
}

/* What the time that @profile covers has earned for its event. */
static uint64_t earned_by(const struct config *config,
			  const struct profile *profile)
{
	return earned_in(config, (uint64_t)profile->duration_ns) /
	       config->events.count;
}

bool upload_budget_is_worth_sending(const struct config *config,
				    const struct profile *profile)
{
	AUTO_MAP struct map services = { 0 }, series = { 0 };
	bool has_tls = config->pyroscope.url.tls || config->otlp.url.tls;

	vec_for_each(sample, &profile->samples) {
		const struct profile_label *service =
			profile_find_label(profile, sample, LABEL_SERVICE);
		uint64_t hash = 0;

		for_each_label(label, profile, sample)
			hash = hash_mix(hash, label->text);
		map_put_number(&series, hash, 1);
		map_put_number(&services, service ? service->text : 0, 1);
	}
	return (uint64_t)profile->duration_ns >= DAY_MS * NS_PER_MS ||
	       earned_by(config, profile) / DETAIL_FACTOR >=
		       services.count * LEAST_SERVICE_BYTES +
			       series.count * LEAST_SERIES_BYTES +
			       (has_tls ? TLS_BYTES : 0);
}

/* Without any handshake. */
static int64_t cost_of(const struct http_request *request)
{
	const struct url *url = request->url;
	size_t bytes = HTTP_BYTES + strlen(url->authority) + strlen(url->path) +
		       strlen(url->query) + 2 * strlen(url->credentials) +
		       request->body->size;

	for (const char *const *header = request->headers; *header; header++)
		bytes += strlen(*header) + strlen("\r\n");
	return (int64_t)(TCP_BYTES + bytes + bytes / BYTES_PER_PACKET_BYTE);
}

static int64_t handshake_of(const struct http_request *request)
{
	return request->url->tls ? TLS_BYTES : 0;
}

bool upload_budget_pay(struct upload_budget *budget, struct attempt *attempt,
		       const struct http_request *request)
{
	const struct config *config = attempt->config;
	int64_t cost = cost_of(request) + handshake_of(request);
	int64_t needed = MIN(cost, capacity(config));

	refill(budget, config);
	if (budget->credit < needed) {
		attempt->wait_ns =
			ns_to_earn(config, (uint64_t)(needed - budget->credit));
		return false;
	}
	budget->credit -= cost;
	return true;
}

void upload_budget_settle(struct upload_budget *budget,
			  const struct http_call *call)
{
	size_t answer = call->answer.body.size;

	budget->credit -= (int64_t)(answer + answer / BYTES_PER_PACKET_BYTE);
	if (call->unsent)
		budget->credit +=
			cost_of(&call->request) - FAILED_CONNECTION_BYTES;
	if (call->made_no_connection)
		budget->credit += handshake_of(&call->request);
}

struct estimate {
	int64_t bytes;
	int64_t fixed_bytes; /* the part that no thinning removes */
};

static struct error *add_group(const struct endpoint_client *client,
			       const struct attempt *attempt,
			       const struct push_batch *batch,
			       struct estimate *sum)
{
	struct http_call call = { 0 };
	struct post post = { 0 };
	struct error *err;

	endpoint_client_write(client, batch, &post);
	err = endpoint_client_prepare(client, &post, &call);
	if (!err) {
		int64_t cost = cost_of(&call.request);
		int64_t fixed = cost - (int64_t)post.packed.size;
		/* A request that is too large is halved until it fits. */
		int64_t more =
			(int64_t)(post.body.size / attempt->max_bytes * 2);
		int64_t handshakes =
			sum->bytes ? 0 : 2 * handshake_of(&call.request);

		sum->bytes +=
			cost + handshakes + more * (fixed + LEAST_SERIES_BYTES);
		sum->fixed_bytes += fixed + handshakes;
	}
	endpoint_client_clear(&post, &call);
	return err;
}

static struct error *estimate(const struct endpoint_client *client,
			      const struct attempt *attempt,
			      const struct profile *profile, const bool *keep,
			      struct estimate *sum)
{
	CLEANUP(service_groups_free) struct service_groups groups = { 0 };
	CLEANUP(pprof_ids_free) struct pprof_ids ids = { 0 };
	struct push_batch batch = { .profile = profile,
				    .start_ns = attempt->entry->time_ns,
				    .time_ns = attempt->entry->time_ns,
				    .max_times = PUSH_MAX_TIMES,
				    .max_depth = attempt->config->max_depth,
				    .ids = &ids };

	*sum = (struct estimate){ 0 };
	service_groups_find(&groups, profile, keep);
	vec_for_each(group, &groups.list) {
		batch.samples = group->samples;
		batch.count = group->count;
		TRY(add_group(client, attempt, &batch, sum));
	}
	return NULL;
}

/* A backlog goes at half of what it earned, and so shrinks while new ones come. */
static int64_t allowance(struct upload_budget *budget,
			 const struct attempt *attempt,
			 const struct profile *profile)
{
	const struct config *config = attempt->config;
	struct spool_stats waiting;
	int64_t share;

	refill(budget, config);
	spool_stats(attempt->spool, &waiting);
	share = budget->credit /
		(int64_t)MAX(waiting.profiles, config->events.count);
	return MAX(share - share / 16, (int64_t)earned_by(config, profile) / 2);
}

struct error *upload_budget_fit(struct upload_budget *budget,
				const struct endpoint_client *client,
				struct attempt *attempt,
				struct profile **profile)
{
	struct spool_entry *entry = attempt->entry;
	AUTO_FREE bool *unsent = xcalloc(entry->nr_samples + 1, sizeof(bool));
	int64_t allowed = allowance(budget, attempt, *profile);
	size_t nr_parts = profile_nr_parts(*profile);
	AUTO_PROFILE struct profile *thinned = NULL;
	struct estimate cost;

	attempt->max_bytes =
		MIN(attempt->max_bytes, (size_t)capacity(attempt->config));
	if (entry->retry.fits_budget)
		return NULL;
	for (uint32_t i = 0; i < entry->nr_samples; i++)
		unsent[i] = !spool_entry_is_acked(entry, i);
	TRY(estimate(client, attempt, *profile, unsent, &cost));
	while (cost.bytes > allowed && nr_parts > 1) {
		uint64_t room = (uint64_t)MAX(allowed - cost.fixed_bytes, 0);

		/* Names make the cost fall more slowly than the count of parts. */
		nr_parts = (size_t)(nr_parts * (room - room / 8) /
				    (uint64_t)(cost.bytes - cost.fixed_bytes));
		profile_free(thinned);
		thinned = profile_thin(*profile, unsent, nr_parts);
		TRY(estimate(client, attempt, thinned, NULL, &cost));
	}
	if (thinned) {
		TRY(spool_replace(attempt->spool, entry, thinned));
		profile_free(*profile);
		*profile = TAKE(thinned);
		attempt->thinned = true;
	}
	entry->retry.fits_budget = true;
	return NULL;
}
