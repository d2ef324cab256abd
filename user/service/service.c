// SPDX-License-Identifier: GPL-2.0-or-later
/* The service's life: its start, a profile each interval, reloads and its end. */
#include "service/service.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "service/pid_file.h"
#include "service/server/http_server.h"
#include "util/log.h"
#include "service/loss_log.h"
#include "service/sd_notify.h"
#include "util/clock.h"
#include "util/privileges.h"
#include "util/thread.h"

#define FLUSH_NS (10 * NS_PER_SECOND)
#define TRIM_INTERVALS 20
#define GRACE_NS (60 * NS_PER_SECOND)

struct loop {
	struct service service;
	const struct config_source *source;
	struct config *config; /* those in force */
	struct http_server *server;
	int claim;
	sigset_t signals;
	bool stopping;

	/* While the duty cycle is on. */
	struct interval *intervals[EHPROF_MAX_CAPTURES];
	struct labeller labeller;
	uint64_t interval_start_ns;

	struct loss_log losses[EHPROF_MAX_CAPTURES];
};

static void stop_recorders(struct service *service, size_t count)
{
	while (count--)
		recorder_stop(service->recorders[count]);
}

struct error *service_hold(struct service *service)
{
	LOCKED(&service->sampling_lock);

	for (size_t i = 0; !service->holds && i < service->nr_recorders; i++) {
		struct error *err = recorder_start(service->recorders[i]);

		if (err) {
			stop_recorders(service, i);
			return err;
		}
	}
	service->holds++;
	return NULL;
}

void service_release(struct service *service)
{
	LOCKED(&service->sampling_lock);

	if (!--service->holds)
		stop_recorders(service, service->nr_recorders);
}

static struct error *open_intervals(struct loop *loop)
{
	struct interval_options options = { .label = process_labels_get,
					    .label_lost =
						    process_labels_get_lost,
					    .context = &loop->labeller };

	if (loop->intervals[0])
		return NULL;
	TRY(service_hold(&loop->service));
	for (size_t i = 0; i < loop->service.nr_recorders; i++)
		loop->intervals[i] =
			interval_open(loop->service.recorders[i], &options);
	return NULL;
}

static struct profile *take_profile(struct loop *loop, size_t index)
{
	AUTO_PROFILE struct profile *profile = NULL;
	struct service *service = &loop->service;
	struct profile *plain;

	process_labels_prepare(&loop->labeller, loop->config);
	loop->labeller.census = loop->server && !index;
	profile = interval_take(loop->intervals[index]);
	if (!loop->labeller.census)
		return TAKE(profile);
	pthread_mutex_lock(&service->lock);
	plain = census_count(profile, &service->census);
	pthread_mutex_unlock(&service->lock);
	return plain;
}

static bool has_senders(const struct service *service)
{
	for (int i = 0; i < NR_DESTINATIONS; i++)
		if (service->senders[i])
			return true;
	return false;
}

static struct error *queue_profile(struct loop *loop, size_t index)
{
	struct service *service = &loop->service;
	uint64_t wall_ns = clock_wall_ns();
	uint64_t uptime_ns = clock_read_ns(CLOCK_BOOTTIME);
	CLEANUP(shared_put_at)
	struct shared_profile *shared = shared_new(take_profile(loop, index));
	struct profile *profile = shared->profile;
	uint64_t duration_ns = MIN((uint64_t)profile->duration_ns, uptime_ns);
	AUTO_BUF struct buf entry = { 0 };

	if (!profile->samples.count || !has_senders(service))
		return NULL;
	/* From its end, since the clock may have been set while it ran. */
	profile->time_ns = (int64_t)(wall_ns - MIN(duration_ns, wall_ns));
	TRY(spool_entry_write(profile,
			      service->first->events.items[index]->name,
			      uptime_ns - duration_ns, &entry));
	for (int to = 0; to < NR_DESTINATIONS; to++)
		if (service->senders[to])
			export_thread_put(service->senders[to], &entry, shared);
	return NULL;
}

/* Such as the flag that a runtime needs for its frames to have names. */
static void log_hints(struct recorder *recorder)
{
	for (const char *hint; (hint = recorder_next_hint(recorder));)
		log_info("hint", "text", hint);
}

static void publish(struct loop *loop)
{
	struct service *service = &loop->service;

	for (size_t i = 0; i < service->nr_recorders; i++) {
		struct error *err = queue_profile(loop, i);

		if (err)
			log_error("lost a profile", "error", err->message);
		error_free(err);
		log_hints(service->recorders[i]);
		loss_log_update(&loop->losses[i], service->recorders[i],
				service->first->events.items[i]->name,
				loop->stopping);
	}
	pthread_mutex_lock(&service->lock);
	service->intervals++;
	pthread_mutex_unlock(&service->lock);
#ifdef __GLIBC__
	/* Seldom, as the next interval would fault the same pages in again. */
	if (service->intervals % TRIM_INTERVALS == 1)
		malloc_trim(0);
#endif
}

/* Sampling stops first, so that the last profile waits for every sample. */
static void finish_intervals(struct loop *loop)
{
	if (!loop->intervals[0])
		return;
	service_release(&loop->service);
	publish(loop);
	for (size_t i = 0; i < loop->service.nr_recorders; i++)
		interval_close(TAKE(loop->intervals[i]));
}

/* Opens a sender for each destination that @config add. */
static struct error *open_senders(struct service *service,
				  const struct config *config, bool *foreign)
{
	for (int i = 0; i < NR_DESTINATIONS; i++) {
		enum destination which = (enum destination)i;
		struct export_thread *sender;

		if (service->senders[i] ||
		    !destination_is_set(which, which == DESTINATION_FOLDER ?
						       service->first :
						       config))
			continue;
		TRY(export_thread_open(which, service->first, &sender,
				       foreign));
		pthread_mutex_lock(&service->lock);
		service->senders[i] = sender;
		pthread_mutex_unlock(&service->lock);
	}
	return NULL;
}

static struct error *start_senders(struct service *service)
{
	for (int i = 0; i < NR_DESTINATIONS; i++) {
		if (!service->senders[i])
			continue;
		export_thread_wake(service->senders[i]);
		TRY(export_thread_start(service->senders[i]));
	}
	return NULL;
}

static char *public_url(const struct endpoint *endpoint)
{
	return endpoint->url.authority ? url_public(&endpoint->url) :
					 xstrdup("");
}

static void log_settings(const struct loop *loop, const char *message)
{
	const struct config *first = loop->service.first;
	AUTO_FREE char *pyroscope = public_url(&loop->config->pyroscope);
	AUTO_FREE char *otlp = public_url(&loop->config->otlp);
	AUTO_BUF struct buf events = { 0 };

	vec_for_each(event, &first->events)
		buf_printf(&events, "%s%s", events.size ? "," : "",
			   (*event)->name);
	log_info(message, "version", EHPROF_VERSION, "event", buf_text(&events),
		 "frequency", LOG_NUMBER(first->capture.rate_hz), "interval_ms",
		 LOG_NUMBER((int64_t)(loop->config->interval_ns / NS_PER_MS)),
		 "pyroscope", pyroscope, "otlp", otlp, "output_dir",
		 first->output_dir ?: "", "listen", first->listen ?: "");
}

static struct error *adopt_settings(struct loop *loop)
{
	CLEANUP(config_put_at) struct config *fresh = NULL;
	AUTO_FREE char *waiting = NULL;
	bool foreign = false;

	TRY(config_load(loop->source, &fresh));
	TRY(open_senders(&loop->service, fresh, &foreign));
	waiting = config_need_restart(loop->service.first, fresh);
	config_publish(fresh);
	config_put(loop->config);
	loop->config = TAKE(fresh);
	process_labels_prepare(&loop->labeller, loop->config);
	if (*waiting)
		log_warn("some changes take a restart", "keys", waiting);
	log_settings(loop, "reloaded");
	return NULL;
}

static struct error *reload(struct loop *loop)
{
	AUTO_FREE char *state =
		xasprintf("RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
			  clock_monotonic_ns() / 1000);
	struct error *err;

	sd_notify_send(state);
	err = adopt_settings(loop);
	if (err)
		log_error("kept the old settings", "error", err->message);
	pthread_mutex_lock(&loop->service.lock);
	loop->service.reloads++;
	loop->service.failed_reloads += !!err;
	pthread_mutex_unlock(&loop->service.lock);
	error_free(err);
	sd_notify_send("READY=1");
	return start_senders(&loop->service);
}

/* When the intervals are next taken, or else opened. */
static uint64_t next_step_ns(const struct loop *loop)
{
	uint64_t percent = loop->intervals[0] ? loop->config->duty_percent :
						100;

	return loop->interval_start_ns +
	       loop->config->interval_ns / 100 * percent;
}

static struct error *step(struct loop *loop)
{
	uint64_t interval_ns = loop->config->interval_ns, now_ns;

	if (loop->intervals[0] && loop->config->duty_percent < 100) {
		finish_intervals(loop);
		return NULL;
	}
	if (loop->intervals[0])
		publish(loop);
	now_ns = clock_monotonic_ns();
	loop->interval_start_ns += interval_ns;
	/* After a stall, one long profile is better than a rush of short ones. */
	if (now_ns > loop->interval_start_ns + interval_ns)
		loop->interval_start_ns = now_ns;
	return open_intervals(loop);
}

/* Returns the signal that came, or 0 or less. */
static int await_signal(struct loop *loop, uint64_t deadline_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct timespec wait =
		clock_timespec(deadline_ns - MIN(now_ns, deadline_ns));

	pthread_mutex_lock(&loop->service.lock);
	loop->service.overdue_ns = MAX(deadline_ns, now_ns) + GRACE_NS;
	pthread_mutex_unlock(&loop->service.lock);
	return sigtimedwait(&loop->signals, NULL, &wait);
}

static struct error *run_intervals(struct loop *loop)
{
	loop->interval_start_ns = clock_monotonic_ns();
	for (;;) {
		int signal = await_signal(loop, next_step_ns(loop));

		if (signal == SIGHUP)
			TRY(reload(loop));
		else if (signal > 0)
			return NULL;
		else if (clock_monotonic_ns() >= next_step_ns(loop))
			TRY(step(loop));
	}
}

static struct error *open_recorders(struct service *service)
{
	vec_for_each(event, &service->first->events) {
		struct recorder_options options = service->first->capture;

		options.event = *event;
		TRY(recorder_open(&options,
				  &service->recorders[service->nr_recorders]));
		service->nr_recorders++;
	}
	return NULL;
}

/* All that needs a privilege comes first, and no thread until it is dropped. */
static struct error *start(struct loop *loop)
{
	struct service *service = &loop->service;
	bool foreign = false;

	TRY(pid_file_claim(&loop->claim));
	TRY(open_recorders(service));
	TRY(open_senders(service, service->first, &foreign));
	if (service->first->listen)
		TRY(http_server_open(service, &loop->server));
	TRY(privileges_drop(foreign ? 1ULL << CAP_DAC_OVERRIDE : 0));
	TRY(start_senders(service));
	TRY(open_intervals(loop));
	return loop->server ? http_server_start(loop->server) : NULL;
}

/* Returns false if a destination is still busy at the deadline. */
static bool stop(struct loop *loop)
{
	struct service *service = &loop->service;
	uint64_t deadline_ns;
	bool idle = true;

	loop->stopping = true;
	http_server_close(loop->server);
	finish_intervals(loop);
	deadline_ns = clock_monotonic_ns() + FLUSH_NS;
	for (int i = 0; i < NR_DESTINATIONS; i++)
		if (service->senders[i])
			export_thread_flush(service->senders[i]);
	for (size_t i = 0; i < service->nr_recorders; i++)
		recorder_close(service->recorders[i]);
	for (int i = 0; i < NR_DESTINATIONS; i++)
		if (service->senders[i])
			idle &= export_thread_close(service->senders[i],
						    deadline_ns);
	return idle;
}

static void prepare_process(sigset_t *signals)
{
	sigemptyset(signals);
	sigaddset(signals, SIGHUP);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigprocmask(SIG_BLOCK, signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

struct error *service_run(const struct config_source *source,
			  struct config *config)
{
	AUTO_FREE struct loop *loop = xcalloc(1, sizeof(*loop));
	struct service *service = &loop->service;
	struct error *err;

	loop->source = source;
	loop->config = config_get(config);
	loop->claim = -1;
	service->first = config;
	service->start_seconds = clock_wall_ns() / NS_PER_SECOND;
	service->census.event = config->events.items[0]->name;
	service->overdue_ns = UINT64_MAX;
	pthread_mutex_init(&service->lock, NULL);
	pthread_mutex_init(&service->sampling_lock, NULL);
	prepare_process(&loop->signals);
	process_labels_prepare(&loop->labeller, config);
	config_publish(config);

	err = start(loop);
	if (!err) {
		log_settings(loop, "started");
		sd_notify_send("READY=1");
		err = run_intervals(loop);
		sd_notify_send("STOPPING=1");
		log_info("stopping");
	}
	/* Libraries must not be torn down under a thread that hangs in them. */
	if (!stop(loop))
		_exit(error_report(err));
	config_publish(NULL);
	config_put(loop->config);
	close_at(&loop->claim);
	return err;
}
