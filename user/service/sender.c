// SPDX-License-Identifier: GPL-2.0-or-later
/* A thread for one destination, which empties its spool and retries. */
#include "service/sender.h"

#include <unistd.h>

#include "service/carrier.h"
#include "service/log.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/thread.h"

#define FIRST_BACKOFF_NS (500 * NS_PER_MS)
#define LONGEST_BACKOFF_NS (60 * NS_PER_SECOND)
#define LONGEST_RETRY_AFTER_SECONDS 3600
#define NEW_FAILURE_LOG_NS (60 * NS_PER_SECOND)
#define SAME_FAILURE_LOG_NS (600 * NS_PER_SECOND)
#define MAX_STRIKES 10
#define STRIKE_BITS 8

struct sender {
	enum destination which;
	struct spool *spool;
	struct carrier *carrier;
	pthread_t thread;
	bool started;

	/* The thread's own. */
	uint64_t newest_suspect, last_suspect; /* numbers of parcels */
	uint64_t successes, backoff_ns, logged_ns;
	int logged_status;
	bool failing; /* by the log */

	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t changed;
	bool has_work, flushing, finished;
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

static const struct endpoint *pyroscope_of(const struct settings *settings)
{
	return &settings->pyroscope;
}

static const struct endpoint *otlp_of(const struct settings *settings)
{
	return &settings->otlp;
}

bool destination_is_set(enum destination which, const struct settings *settings)
{
	if (which == DESTINATION_FOLDER)
		return settings->output_dir;
	if (which == DESTINATION_OTLP)
		return settings->otlp.url.authority;
	return settings->pyroscope.url.authority;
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
		sender->carrier = courier_new(name, which == DESTINATION_OTLP ?
							    otlp_of :
							    pyroscope_of);
	}
	sender->which = which;
	sender->has_work = true;
	pthread_mutex_init(&sender->lock, NULL);
	condition_init(&sender->changed);
	*out = TAKE(sender);
	return NULL;
}

/* Returns false when the thread should end. */
static bool await_turn(struct sender *sender)
{
	LOCKED(&sender->lock);

	for (;;) {
		uint64_t due_ns = MAX(sender->retry_ns, sender->allowed_ns);

		if (sender->has_work && clock_monotonic_ns() >= due_ns) {
			sender->has_work = false;
			return true;
		}
		if (sender->flushing)
			return false;
		if (sender->has_work)
			condition_wait_until(&sender->changed, &sender->lock,
					     due_ns);
		else
			pthread_cond_wait(&sender->changed, &sender->lock);
	}
}

/* From half of the back-off to all of it, so that a fleet spreads out. */
static uint64_t next_delay_ns(struct sender *sender)
{
	uint64_t noise[] = { clock_monotonic_ns(), (uint64_t)getpid() };
	uint64_t half_ns;

	sender->backoff_ns = MIN(MAX(sender->backoff_ns * 2, FIRST_BACKOFF_NS),
				 LONGEST_BACKOFF_NS);
	half_ns = sender->backoff_ns / 2;
	return half_ns + hash_bytes(noise, sizeof(noise), 0) % half_ns;
}

static void log_outcome(struct sender *sender, const struct attempt *attempt,
			const struct error *err)
{
	const char *name = destination_names[sender->which];
	uint64_t now_ns = clock_monotonic_ns();
	uint64_t quiet_ns = sender->failing ? SAME_FAILURE_LOG_NS :
					      NEW_FAILURE_LOG_NS;

	if (!err && attempt->progress &&
	    (sender->failing || !sender->successes)) {
		log_info("delivering", "destination", name);
		sender->failing = false;
	}
	if (err &&
	    (!sender->logged_ns || now_ns >= sender->logged_ns + quiet_ns ||
	     attempt->status != sender->logged_status)) {
		log_warn("cannot deliver: will try again", "destination", name,
			 "error", err->message);
		sender->logged_status = attempt->status;
		sender->logged_ns = now_ns;
		sender->failing = true;
	}
}

static void record_outcome(struct sender *sender, const struct attempt *attempt,
			   bool failed)
{
	LOCKED(&sender->lock);
	uint64_t now_ns = clock_monotonic_ns();

	sender->stats.pushes += attempt->pushes;
	sender->stats.failed_pushes += attempt->failed_pushes;
	sender->stats.bytes += attempt->bytes;
	sender->stats.restamped += attempt->restamped;
	if (attempt->progress) {
		sender->stats.last_success_seconds =
			clock_wall_ns() / NS_PER_SECOND;
		sender->backoff_ns = 0;
	}
	sender->has_work = true;
	if (!failed)
		return;
	sender->retry_ns = now_ns + next_delay_ns(sender);
	sender->allowed_ns =
		now_ns + NS_PER_SECOND * MIN(attempt->retry_after_seconds,
					     LONGEST_RETRY_AFTER_SECONDS);
}

/* Later parcels pass the suspects, which then take turns. */
static bool next_parcel(struct sender *sender, struct parcel *parcel)
{
	if (!spool_next(sender->spool, sender->newest_suspect, parcel))
		return false;
	return parcel->number > sender->newest_suspect ||
	       spool_next(sender->spool, sender->last_suspect, parcel);
}

/*
 * An internal error need not be the parcel's fault. It earns a strike only if
 * the server has taken something else since its last try. A suspect's note
 * holds its strikes, below the count of successes at that try.
 */
static struct error *try_parcel(struct sender *sender, struct attempt *attempt)
{
	struct parcel *parcel = attempt->parcel;
	uint64_t strikes = parcel->note & ((1U << STRIKE_BITS) - 1);
	struct error *err;

	if (strikes && parcel->note >> STRIKE_BITS != sender->successes) {
		strikes++;
		sender->backoff_ns = 0;
	}
	attempt->last_chance = strikes >= MAX_STRIKES;
	err = sender->carrier->carry(sender->carrier, attempt);
	log_outcome(sender, attempt, err);
	sender->successes += attempt->progress;
	parcel->note = 0;
	if (err && attempt->suspect) {
		parcel->note = sender->successes << STRIKE_BITS |
			       (strikes && !attempt->progress ? strikes : 1);
		sender->last_suspect = parcel->number;
		sender->newest_suspect =
			MAX(sender->newest_suspect, parcel->number);
	}
	spool_keep_note(sender->spool, parcel);
	return err;
}

static struct shared_profile *take_source(struct sender *sender,
					  uint64_t number)
{
	LOCKED(&sender->lock);

	return number == sender->newest_number ? TAKE(sender->newest) : NULL;
}

static void send_one(struct sender *sender)
{
	CLEANUP(settings_put_at) struct settings *settings = settings_current();
	CLEANUP(shared_put_at) struct shared_profile *source = NULL;
	AUTO_PARCEL struct parcel parcel = { 0 };
	struct attempt attempt = { settings, sender->spool, &parcel };
	struct error *err;

	if (!is_active(sender, settings) || !next_parcel(sender, &parcel))
		return;
	source = take_source(sender, parcel.number);
	attempt.profile = source ? source->profile : NULL;
	err = try_parcel(sender, &attempt);
	if (!err)
		spool_remove(sender->spool, &parcel, attempt.fate);
	record_outcome(sender, &attempt, err);
	error_free(err);
}

static void *run(void *context)
{
	struct sender *sender = context;

	while (await_turn(sender))
		send_one(sender);
	pthread_mutex_lock(&sender->lock);
	sender->finished = true;
	pthread_cond_broadcast(&sender->changed);
	pthread_mutex_unlock(&sender->lock);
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
	sender->has_work = true;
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
	pthread_cond_destroy(&sender->changed);
	pthread_mutex_destroy(&sender->lock);
	free(sender);
	return true;
}
