// SPDX-License-Identifier: GPL-2.0-or-later
/* A thread for one destination, which empties its spool and retries. */
#include "service/export/export_thread.h"

#include <unistd.h>

#include "service/export/exporter.h"
#include "util/log.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/thread.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (60 * NS_PER_SECOND)
#define LONGEST_RETRY_AFTER_SECONDS 3600
#define NEW_FAILURE_LOG_NS (60 * NS_PER_SECOND)
#define SAME_FAILURE_LOG_NS (600 * NS_PER_SECOND)
#define LEAST_RETRY_BYTES (32 << 10)

struct sender {
	enum destination which;
	struct spool *spool;
	struct carrier *carrier;
	pthread_t thread;
	bool started;

	/* The thread's own. */
	uint64_t newest_taken; /* a parcel's number; 0 once a later one fails */
	unsigned int failures; /* attempts in a row that came to nothing */
	bool stalled; /* a first try came to nothing, so new parcels wait too */
	bool try_newest; /* since old parcels may be refused for their age */
	uint64_t logged_ns;
	int logged_status;
	bool delivering; /* by the log */

	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t changed;
	bool has_work, has_untried, flushing, finished;
	uint64_t retry_ns; /* by our back-off */
	uint64_t allowed_ns; /* by the server's Retry-After */
	struct sender_stats stats;
	/* The newest parcel, which need not be unpacked for its first try. */
	struct shared_profile *newest;
	uint64_t newest_number;
};

const char *const destination_names[NR_DESTINATIONS] = {
	[DESTINATION_PYROSCOPE] = "pyroscope",
	[DESTINATION_OTLP] = "otlp",
	[DESTINATION_FOLDER] = "output-dir",
};

static const struct endpoint *endpoint_of(enum destination which,
					  const struct settings *settings)
{
	return which == DESTINATION_OTLP ? &settings->otlp :
					   &settings->pyroscope;
}

bool destination_is_set(enum destination which, const struct settings *settings)
{
	if (which == DESTINATION_FOLDER)
		return settings->output_dir;
	return endpoint_of(which, settings)->url.authority;
}

/* The folder is fixed for the service's life, and a reload cannot unset it. */
static bool is_active(const struct sender *sender,
		      const struct settings *settings)
{
	return sender->which == DESTINATION_FOLDER ||
	       destination_is_set(sender->which, settings);
}

static struct error *open_spool(const char *name, const char *place,
				struct spool **out)
{
	AUTO_FREE char *path =
		xasprintf("%s/%s", place ?: SETTINGS_DEFAULT_SPOOL, name);
	struct error *err;

	if (place && !strcmp(place, "memory"))
		return spool_open(name, NULL, out);
	err = spool_open(name, path, out);
	if (!err || place)
		return error_context(err, "spool");
	log_warn("spooling in memory", "destination", name, "error",
		 err->message);
	error_free(err);
	return spool_open(name, NULL, out);
}

struct error *sender_open(enum destination which,
			  const struct settings *settings, struct sender **out,
			  bool *foreign)
{
	AUTO_FREE struct sender *sender = xcalloc(1, sizeof(*sender));
	const char *name = destination_names[which];

	if (which == DESTINATION_FOLDER) {
		TRY(error_context(archive_new(settings->output_dir,
					      &sender->carrier, foreign),
				  "%s", name));
		error_free(spool_open(name, NULL, &sender->spool));
	} else {
		TRY(open_spool(name, settings->spool, &sender->spool));
		sender->carrier = courier_new(name);
	}
	sender->which = which;
	sender->has_work = true;
	pthread_mutex_init(&sender->lock, NULL);
	condition_init(&sender->changed);
	*out = TAKE(sender);
	return NULL;
}

/* Returns false when the thread should end. */
static bool await_turn(struct sender *sender, enum spool_choice *choice)
{
	LOCKED(&sender->lock);

	for (;;) {
		uint64_t due_ns = MAX(sender->retry_ns, sender->allowed_ns);

		if (sender->has_work && clock_monotonic_ns() >= due_ns) {
			*choice = sender->try_newest ? SPOOL_NEWEST_UNTRIED :
						       SPOOL_OLDEST;
			sender->has_work = false;
			return true;
		}
		if (sender->has_untried && !sender->stalled) {
			*choice = SPOOL_OLDEST_UNTRIED;
			sender->has_untried = false;
			return true;
		}
		if (sender->flushing) {
			sender->finished = true;
			pthread_cond_broadcast(&sender->changed);
			return false;
		}
		if (sender->has_work)
			condition_wait_until(&sender->changed, &sender->lock,
					     due_ns);
		else
			pthread_cond_wait(&sender->changed, &sender->lock);
	}
}

/* From half of the back-off to all of it, so that a fleet spreads out. */
static uint64_t delay_ns(unsigned int doublings)
{
	uint64_t noise[] = { clock_monotonic_ns(), (uint64_t)getpid() };
	uint64_t half_ns =
		MIN(FIRST_BACKOFF_NS << MIN(doublings, 8), LONGEST_BACKOFF_NS) /
		2;

	return half_ns + hash_bytes(noise, sizeof(noise), 0) % half_ns;
}

static void log_outcome(struct sender *sender, const struct attempt *attempt,
			const struct error *err)
{
	const char *name = destination_names[sender->which];
	uint64_t now_ns = clock_monotonic_ns();
	uint64_t quiet_ns = sender->delivering ? NEW_FAILURE_LOG_NS :
						 SAME_FAILURE_LOG_NS;

	if (!err && attempt->progress && !sender->delivering) {
		log_info("delivering", "destination", name);
		sender->delivering = true;
	}
	if (err &&
	    (!sender->logged_ns || now_ns >= sender->logged_ns + quiet_ns ||
	     attempt->status != sender->logged_status)) {
		log_warn("cannot deliver: will try again", "destination", name,
			 "error", err->message);
		sender->logged_status = attempt->status;
		sender->logged_ns = now_ns;
		sender->delivering = false;
	}
}

/* A parcel that fails steps aside, unless the server never saw it. */
static void record_outcome(struct sender *sender, const struct attempt *attempt,
			   bool failed)
{
	LOCKED(&sender->lock);
	struct parcel *parcel = attempt->parcel;
	bool in_vain = failed && !attempt->progress;
	/* A backlog that a working server refuses is gone through at once. */
	bool too_old = attempt->refused &&
		       sender->newest_taken > parcel->number;
	uint64_t now_ns = clock_monotonic_ns();

	sender->stats.pushes += attempt->pushes;
	sender->stats.failed_pushes += attempt->failed_pushes;
	sender->stats.bytes += attempt->bytes;
	sender->stats.restamped += attempt->restamped;
	if (attempt->progress)
		sender->stats.last_success_seconds =
			clock_wall_ns() / NS_PER_SECOND;
	if (parcel->number > sender->newest_taken &&
	    (attempt->progress || failed))
		sender->newest_taken = in_vain ? 0 : parcel->number;
	if (!parcel->retry.failures || !in_vain)
		sender->stalled = in_vain && !too_old;
	sender->try_newest = sender->stalled && attempt->reached;
	parcel->retry.refused = attempt->refused;
	parcel->retry.newest = MAX(sender->newest_taken, parcel->number);
	if (attempt->reached)
		parcel->retry.failures = in_vain ? parcel->retry.failures + 1 :
						   1;
	if (!in_vain)
		sender->failures = 0;
	sender->retry_ns = failed ? now_ns + delay_ns(sender->failures++) : 0;
	/* One throttled service must not put off all retries for ever. */
	if (in_vain || (failed && now_ns >= sender->allowed_ns))
		sender->allowed_ns =
			now_ns +
			NS_PER_SECOND * MIN(attempt->retry_after_seconds,
					    LONGEST_RETRY_AFTER_SECONDS);
	sender->has_work = sender->has_untried = true;
}

/*
 * The first retry repeats its requests exactly, which lets a server spot one
 * that it has. Later ones shrink, in case the line or a limit needs that.
 */
static size_t request_limit(const struct sender *sender,
			    const struct attempt *attempt)
{
	size_t limit = (size_t)attempt->settings->max_push_size;
	unsigned int failures = MAX(sender->stalled ? sender->failures : 0,
				    attempt->parcel->retry.failures);

	for (; failures > 1 && limit / 2 >= LEAST_RETRY_BYTES; failures--)
		limit /= 2;
	return limit;
}

static struct shared_profile *take_source(struct sender *sender,
					  uint64_t number)
{
	LOCKED(&sender->lock);

	return number == sender->newest_number ? TAKE(sender->newest) : NULL;
}

static void send_one(struct sender *sender, enum spool_choice choice)
{
	CLEANUP(settings_put_at) struct settings *settings = settings_current();
	CLEANUP(shared_put_at) struct shared_profile *source = NULL;
	AUTO_PARCEL struct parcel parcel = { 0 };
	struct attempt attempt = { settings, sender->spool, &parcel };
	struct error *err;

	if (!is_active(sender, settings) ||
	    !spool_next(sender->spool, choice, sender->newest_taken, &parcel))
		return;
	source = take_source(sender, parcel.number);
	attempt.endpoint = endpoint_of(sender->which, settings);
	attempt.profile = source ? source->profile : NULL;
	attempt.newest_taken = sender->newest_taken;
	attempt.max_bytes = request_limit(sender, &attempt);
	err = sender->carrier->carry(sender->carrier, &attempt);
	log_outcome(sender, &attempt, err);
	record_outcome(sender, &attempt, err);
	spool_release(sender->spool, &parcel, !err);
	error_free(err);
}

static void *run(void *context)
{
	struct sender *sender = context;
	enum spool_choice choice;

	while (await_turn(sender, &choice))
		send_one(sender, choice);
	return NULL;
}

struct error *sender_start(struct sender *sender)
{
	if (!sender->started)
		TRY(thread_start(&sender->thread,
				 destination_names[sender->which], run,
				 sender));
	sender->started = true;
	return NULL;
}

void sender_put(struct sender *sender, const struct buf *parcel,
		struct shared_profile *source)
{
	CLEANUP(settings_put_at) struct settings *settings = settings_current();
	uint64_t number;

	if (!is_active(sender, settings))
		return;
	number = spool_put(
		sender->spool, parcel,
		sender->which == DESTINATION_FOLDER ? 0 : settings->spool_size);
	pthread_mutex_lock(&sender->lock);
	shared_put(sender->newest);
	sender->newest = shared_get(source);
	sender->newest_number = number;
	sender->has_work = sender->has_untried = true;
	pthread_cond_broadcast(&sender->changed);
	pthread_mutex_unlock(&sender->lock);
}

void sender_wake(struct sender *sender)
{
	LOCKED(&sender->lock);

	sender->has_work = true;
	sender->retry_ns = sender->allowed_ns = 0;
	pthread_cond_broadcast(&sender->changed);
}

void sender_stats(struct sender *sender, struct sender_stats *stats)
{
	pthread_mutex_lock(&sender->lock);
	*stats = sender->stats;
	pthread_mutex_unlock(&sender->lock);
	spool_stats(sender->spool, &stats->spool);
}

void sender_flush(struct sender *sender)
{
	LOCKED(&sender->lock);

	sender->flushing = true;
	sender->retry_ns = 0;
	pthread_cond_broadcast(&sender->changed);
}

static bool await_finish(struct sender *sender, uint64_t deadline_ns)
{
	LOCKED(&sender->lock);

	while (!sender->finished &&
	       condition_wait_until(&sender->changed, &sender->lock,
				    deadline_ns))
		;
	return sender->finished;
}

bool sender_close(struct sender *sender, uint64_t deadline_ns)
{
	const char *name = destination_names[sender->which];
	bool idle = !sender->started || await_finish(sender, deadline_ns);
	struct spool_stats left;

	spool_sync(sender->spool);
	spool_stats(sender->spool, &left);
	if (left.unwritten_bytes)
		log_warn("undelivered profiles in memory are lost",
			 "destination", name, "bytes",
			 LOG_NUMBER((int64_t)left.unwritten_bytes));
	else if (left.profiles && sender->started)
		log_info("profiles wait in the spool", "destination", name,
			 "profiles", LOG_NUMBER((int64_t)left.profiles));
	if (!idle)
		return false;
	if (sender->started)
		pthread_join(sender->thread, NULL);
	sender->carrier->free(sender->carrier);
	shared_put(sender->newest);
	spool_close(sender->spool);
	free(sender);
	return true;
}
