// SPDX-License-Identifier: GPL-2.0-or-later
/* The service's life: its start, a profile each interval, reloads and its end. */
#include "service/service.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "service/destinations.h"
#include "service/heap_trim.h"
#include "service/pid_file.h"
#include "service/server/http_server.h"
#include "service/loss_log.h"
#include "service/sd_notify.h"
#include "service/snapshot_socket.h"
#include "service/triggers/triggers.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/privileges.h"
#include "util/thread.h"

#define FLUSH_NS (10 * NS_PER_SECOND)
/* OpenWrt kills a service that has not ended 5 s after it was told to. */
#define FLUSH_UNSTORED_NS (2 * NS_PER_SECOND)
#define LAST_SNAPSHOT_NS NS_PER_SECOND
#define GRACE_NS (60 * NS_PER_SECOND)

struct service {
	struct sampling sampling;
	struct status status;
	const struct config_source *source;
	struct config *first; /* for the keys that a reload leaves alone */
	struct config *config; /* in force */
	struct http_server *server;
	struct triggers *triggers;
	int pid_file, socket;
	sigset_t waiting_mask; /* the only one under which signals are taken */
	bool stopping;

	struct collector collector;
	struct destinations destinations;
	bool is_sampling; /* the duty cycle is on */
	uint64_t interval_start_ns;

	struct heap_trim trim;
	struct loss_log losses[EHPROF_MAX_CAPTURES];
};

static struct error *open_intervals(struct service *self)
{
	if (self->is_sampling)
		return NULL;
	TRY(sampling_get(&self->sampling));
	collector_open_intervals(&self->collector);
	self->is_sampling = true;
	return NULL;
}

/* A hint may be the flag that a runtime needs for its frames to have names. */
static void log_hints(struct recorder *recorder)
{
	for (const char *hint; (hint = recorder_next_hint(recorder));)
		log_info("hint", "text", hint);
}

static void publish(struct service *self)
{
	heap_trim_run(&self->trim);
	for (size_t i = 0; i < self->sampling.count; i++) {
		destinations_put(&self->destinations, self->config, i,
				 collector_take(&self->collector, i));
		log_hints(self->sampling.recorders[i]);
		loss_log_update(&self->losses[i], self->sampling.recorders[i],
				self->sampling.events[i]->name, self->stopping);
	}
	pthread_mutex_lock(&self->status.lock);
	self->status.intervals++;
	pthread_mutex_unlock(&self->status.lock);
}

/* Sampling stops first, so that the last profile waits for every sample. */
static void finish_intervals(struct service *self)
{
	if (!self->is_sampling)
		return;
	sampling_put(&self->sampling);
	publish(self);
	collector_close_intervals(&self->collector);
	self->is_sampling = false;
}

static char *public_url(const struct endpoint *endpoint)
{
	return endpoint->url.authority ? url_public(&endpoint->url) :
					 xstrdup("");
}

static void log_settings(const struct service *self, const char *message)
{
	const struct config *first = self->first;
	AUTO_FREE char *pyroscope = public_url(&self->config->pyroscope);
	AUTO_FREE char *otlp = public_url(&self->config->otlp);
	AUTO_BUF struct buf events = { 0 };

	vec_for_each(event, &first->events)
		buf_printf(&events, "%s%s", events.size ? "," : "",
			   (*event)->name);
	log_info(message, "version", EHPROF_VERSION, "event", buf_text(&events),
		 "frequency", LOG_NUMBER(first->capture.rate_hz), "interval_ms",
		 LOG_NUMBER((int64_t)(self->config->interval_ns / NS_PER_MS)),
		 "pyroscope", pyroscope, "otlp", otlp, "output_dir",
		 first->output_dir ?: "", "listen", first->listen ?: "");
}

/* A small build has no metrics, and these figures are nowhere else to be seen. */
static void log_stopping(struct service *self)
{
	struct history_stats history;
	uint64_t bytes = 0;

	collector_history_stats(&self->collector, 0, &history);
	for (size_t i = 0; i < self->sampling.count; i++) {
		struct recorder_counters stats;

		recorder_stats(self->sampling.recorders[i], &stats);
		bytes += stats.kernel.peak_memory_bytes;
	}
	log_info("stopping", "peak_kernel_memory_bytes",
		 LOG_NUMBER((int64_t)bytes), "history_bytes",
		 LOG_NUMBER((int64_t)history.bytes), "history_seconds",
		 LOG_NUMBER((int64_t)history.seconds));
}

static struct error *adopt_settings(struct service *self)
{
	CLEANUP(config_put_at) struct config *fresh = NULL;
	AUTO_FREE char *waiting = NULL;
	bool needs_privilege = false;

	TRY(config_load(self->source, &fresh));
	TRY(destinations_open(&self->destinations, fresh, &needs_privilege));
	waiting = config_need_restart(self->first, fresh);
	config_publish(fresh);
	collector_follow(&self->collector, fresh);
	config_put(self->config);
	self->config = TAKE(fresh);
	if (*waiting)
		log_warn("some changes take a restart", "keys", waiting);
	log_settings(self, "reloaded");
	return NULL;
}

static struct error *reload(struct service *self)
{
	AUTO_FREE char *state =
		xasprintf("RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
			  clock_monotonic_ns() / 1000);
	struct error *err;

	sd_notify_send(state);
	err = adopt_settings(self);
	if (err)
		log_error("kept the old settings", "error", err->message);
	pthread_mutex_lock(&self->status.lock);
	self->status.reloads++;
	self->status.failed_reloads += !!err;
	pthread_mutex_unlock(&self->status.lock);
	error_free(err);
	sd_notify_send("READY=1");
	return destinations_start(&self->destinations);
}

/* When the open intervals end or, in an idle part, the next ones start. */
static uint64_t next_step_ns(const struct service *self)
{
	uint64_t percent = self->is_sampling ? self->config->duty_percent : 100;

	return self->interval_start_ns +
	       self->config->interval_ns / 100 * percent;
}

static struct error *step(struct service *self)
{
	uint64_t interval_ns = self->config->interval_ns, now_ns;

	/* A server that has had a whole interval for a profile is falling behind. */
	if (self->is_sampling)
		destinations_store(&self->destinations);
	if (self->is_sampling && self->config->duty_percent < 100) {
		finish_intervals(self);
		return NULL;
	}
	if (self->is_sampling)
		publish(self);
	now_ns = clock_monotonic_ns();
	self->interval_start_ns += interval_ns;
	/* After a stall, one long profile is better than a rush of short ones. */
	if (now_ns > self->interval_start_ns + interval_ns)
		self->interval_start_ns = now_ns;
	return open_intervals(self);
}

static volatile sig_atomic_t wants_reload, wants_exit;

static void note_signal(int number)
{
	*(number == SIGHUP ? &wants_reload : &wants_exit) = true;
}

/* Returns at a signal, or after answering `ehprof snapshot`. */
static void await_work(struct service *self, uint64_t deadline_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct timespec wait =
		clock_timespec(deadline_ns - MIN(now_ns, deadline_ns));
	struct pollfd socket = { self->socket, POLLIN };

	pthread_mutex_lock(&self->status.lock);
	self->status.overdue_ns = MAX(deadline_ns, now_ns) + GRACE_NS;
	pthread_mutex_unlock(&self->status.lock);
	if (ppoll(&socket, 1, &wait, &self->waiting_mask) <= 0)
		return;
	snapshot_socket_serve(self->socket, &self->collector);
	/* ppoll() takes no signal while a descriptor is ready. */
	ppoll(NULL, 0, &(struct timespec){ 0 }, &self->waiting_mask);
}

static struct error *run_intervals(struct service *self)
{
	self->interval_start_ns = clock_monotonic_ns();
	for (;;) {
		await_work(self, next_step_ns(self));
		if (wants_reload) {
			wants_reload = false;
			TRY(reload(self));
		}
		if (wants_exit)
			return NULL;
		if (clock_monotonic_ns() >= next_step_ns(self))
			TRY(step(self));
	}
}

/* The default socket goes with the pid file, whose lock makes it ours. */
static struct error *open_socket(struct service *self)
{
	const char *path = self->first->socket;
	struct error *err;

	if (path)
		return snapshot_socket_listen(path, &self->socket);
	if (self->pid_file < 0)
		return NULL;
	err = snapshot_socket_listen(CONFIG_DEFAULT_SOCKET, &self->socket);
	if (err)
		log_warn("'ehprof snapshot' will not work", "error",
			 err->message);
	error_free(err);
	return NULL;
}

/* No thread starts before the triggers are open. */
static void note_crash(void *context, pid_t pid, const char *comm, int signal)
{
	triggers_note_crash(((struct service *)context)->triggers, pid, comm,
			    signal);
}

/* All that needs a privilege comes first, and no thread until it is dropped. */
static struct error *start(struct service *self)
{
	bool needs_privilege = false;
	uint64_t kept = 0;

	/* A user's own service is not the machine's, and may run beside that. */
	if (self->first->capture.choice != BACKEND_PERF || !geteuid())
		TRY(pid_file_claim(&self->pid_file));
	TRY(crash_dir_open(self->first, note_crash, self, &needs_privilege,
			   &self->sampling.crashes));
	TRY(sampling_open(&self->sampling, self->first));
	collector_init(&self->collector, &self->sampling, self->config);
	TRY(open_socket(self));
	TRY(destinations_open(&self->destinations, self->first,
			      &needs_privilege));
	TRY(triggers_open(self->first, &self->collector, &self->status,
			  &needs_privilege, &self->triggers));
	if (self->first->listen)
		TRY(http_server_open(self->first->listen, &self->collector,
				     &self->status, &self->server));
	vec_for_each(event, &self->first->events)
		kept |= (*event)->is_heap ? PRIVILEGES_FOR_HEAPS : 0;
	TRY(privileges_drop(kept |
			    (needs_privilege ? 1ULL << CAP_DAC_OVERRIDE : 0)));
	TRY(destinations_start(&self->destinations));
	TRY(open_intervals(self));
	TRY(triggers_start(self->triggers));
	return self->server ? http_server_start(self->server) : NULL;
}

/* Returns false if a destination or a snapshot is still busy at its deadline. */
static bool stop(struct service *self)
{
	uint64_t start_ns;
	bool idle;

	self->stopping = true;
	close_at(&self->socket);
	http_server_close(self->server);
	crash_dir_end_notices(self->sampling.crashes);
	idle = triggers_close(self->triggers,
			      clock_monotonic_ns() + LAST_SNAPSHOT_NS);
	finish_intervals(self);
	start_ns = clock_monotonic_ns();
	destinations_flush(&self->destinations, self->config,
			   start_ns + FLUSH_UNSTORED_NS);
	if (idle) {
		collector_free(&self->collector);
		sampling_close(&self->sampling);
	}
	return destinations_close(&self->destinations, start_ns + FLUSH_NS) &&
	       idle;
}

static void prepare_process(sigset_t *waiting_mask)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGTERM };
	const struct sigaction action = { .sa_handler = note_signal };
	sigset_t blocked;

	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&blocked, numbers[i]);
	sigprocmask(SIG_BLOCK, &blocked, waiting_mask);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		sigdelset(waiting_mask, numbers[i]);
		sigaction(numbers[i], &action, NULL);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

struct error *service_run(const struct config_source *source,
			  struct config *config)
{
	AUTO_FREE struct service *self = xcalloc(1, sizeof(*self));
	struct error *err;

	self->source = source;
	self->config = config_get(config);
	self->pid_file = self->socket = -1;
	self->first = config;
	self->status.start_seconds = clock_wall_ns() / NS_PER_SECOND;
	self->destinations.status = &self->status;
	self->destinations.first = config;
	self->status.overdue_ns = UINT64_MAX;
	pthread_mutex_init(&self->status.lock, NULL);
	prepare_process(&self->waiting_mask);
	config_publish(config);

	err = start(self);
	if (!err) {
		log_settings(self, "started");
		sd_notify_send("READY=1");
		err = run_intervals(self);
		sd_notify_send("STOPPING=1");
		log_stopping(self);
	}
	/* Libraries must not be torn down under a thread that hangs in them. */
	if (!stop(self))
		_exit(error_report(err));
	config_publish(NULL);
	config_put(self->config);
	close_at(&self->pid_file);
	return err;
}
