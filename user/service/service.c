// SPDX-License-Identifier: GPL-2.0-or-later
/* The service's life: its start, a profile each interval, reloads and its end. */
#include "service/service.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <signal.h>
#include <unistd.h>

#include "service/export/dir_exporter.h"
#include "service/export/http_exporter.h"
#include "service/heap_trim.h"
#include "service/pid_file.h"
#include "service/server/http_server.h"
#include "util/log.h"
#include "service/loss_log.h"
#include "service/sd_notify.h"
#include "util/clock.h"
#include "util/privileges.h"
#include "util/thread.h"

#define FLUSH_NS (10 * NS_PER_SECOND)
/* OpenWrt kills a service that has not ended 5 s after it was told to. */
#define FLUSH_UNSTORED_NS (2 * NS_PER_SECOND)
#define GRACE_NS (60 * NS_PER_SECOND)

static const struct exporter_ops *const exporters[] = {
	&pyroscope_exporter,
	&otlp_exporter,
	&dir_exporter,
};

_Static_assert(ARRAY_SIZE(exporters) <= MAX_EXPORTERS, "each has a slot");

/* Declares @thread as each export thread that has been made. */
#define for_each_export(thread, service)                                       \
	for (struct export_thread **thread = (service)->status.exports;        \
	     (thread) < (service)->status.exports + MAX_EXPORTERS; (thread)++) \
		if (*(thread))

struct service {
	struct sampling sampling;
	struct status status;
	const struct config_source *source;
	struct config *first; /* for the keys that a reload leaves alone */
	struct config *config; /* in force */
	struct http_server *server;
	int pid_file;
	sigset_t signals;
	bool stopping;

	/* While the duty cycle is on. */
	struct interval *intervals[EHPROF_MAX_CAPTURES];
	struct labeller labeller;
	uint64_t interval_start_ns;

	struct heap_trim trim;
	struct loss_log losses[EHPROF_MAX_CAPTURES];
};

static struct error *open_intervals(struct service *self)
{
	struct interval_options options = { .label = process_labels_get,
					    .label_lost =
						    process_labels_get_lost,
					    .context = &self->labeller };

	if (self->intervals[0])
		return NULL;
	TRY(sampling_get(&self->sampling));
	for (size_t i = 0; i < self->sampling.count; i++)
		self->intervals[i] =
			interval_open(self->sampling.recorders[i], &options);
	return NULL;
}

static struct profile *take_profile(struct service *self, size_t index)
{
	AUTO_PROFILE struct profile *profile = NULL;
	bool for_top = self->server && !index;

	process_labels_prepare(&self->labeller, &self->config->labels);
	self->labeller.for_top_processes = for_top;
	profile = interval_take(self->intervals[index]);
	return for_top ? status_count_top(&self->status, profile) :
			 TAKE(profile);
}

static bool has_exports(struct service *self)
{
	for_each_export(thread, self)
		return true;
	return false;
}

static void queue_profile(struct service *self, size_t index)
{
	uint64_t wall_ns = clock_wall_ns();
	uint64_t uptime_ns = clock_read_ns(CLOCK_BOOTTIME);
	AUTO_PROFILE struct profile *profile = take_profile(self, index);
	uint64_t duration_ns = MIN((uint64_t)profile->duration_ns, uptime_ns);
	AUTO_BUF struct buf entry = { 0 };

	if (!profile->samples.count || !has_exports(self))
		return;
	/* Count back from now, since the clock may have been set meanwhile. */
	profile->time_ns = (int64_t)(wall_ns - MIN(duration_ns, wall_ns));
	profile_drop_index(profile);
	spool_entry_begin(profile, self->sampling.events[index]->name,
			  uptime_ns - duration_ns, &entry);
	for_each_export(thread, self)
		export_thread_put(*thread, &entry, profile);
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
		queue_profile(self, i);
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
	if (!self->intervals[0])
		return;
	sampling_put(&self->sampling);
	publish(self);
	for (size_t i = 0; i < self->sampling.count; i++)
		interval_close(TAKE(self->intervals[i]));
}

static struct error *open_spool(const struct exporter_ops *ops,
				const char *place, struct spool **out)
{
	const char *name = ops->name;
	AUTO_FREE char *path =
		xasprintf("%s/%s", place ?: CONFIG_DEFAULT_SPOOL, name);
	struct error *err;

	if (ops->is_local || (place && !strcmp(place, "memory")))
		return spool_open(name, NULL, out);
	err = spool_open(name, path, out);
	if (!err || place)
		return error_context(err, "spool");
	log_warn("spooling in memory", "destination", name, "error",
		 err->message);
	error_free(err);
	return spool_open(name, NULL, out);
}

/* Makes an exporter and its thread for each destination that @config adds. */
static struct error *open_exports(struct service *self,
				  const struct config *config,
				  bool *needs_privilege)
{
	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++) {
		const struct exporter_ops *ops = exporters[i];
		struct exporter *exporter;
		struct spool *spool;
		struct error *err;

		if (self->status.exports[i] ||
		    !ops->is_set(ops->is_local ? self->first : config))
			continue;
		TRY(open_spool(ops, self->first->spool, &spool));
		err = ops->open(self->first, &exporter);
		if (err) {
			spool_close(spool);
			return error_context(err, "%s", ops->name);
		}
		exporter->ops = ops;
		*needs_privilege |= exporter->needs_privilege;
		pthread_mutex_lock(&self->status.lock);
		self->status.exports[i] = export_thread_new(exporter, spool);
		pthread_mutex_unlock(&self->status.lock);
	}
	return NULL;
}

static struct error *start_exports(struct service *self)
{
	for_each_export(thread, self) {
		export_thread_wake(*thread);
		TRY(export_thread_start(*thread));
	}
	return NULL;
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

/* A small build has no metrics, and this figure is nowhere else to be seen. */
static void log_stopping(struct service *self)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < self->sampling.count; i++) {
		struct recorder_counters stats;

		recorder_stats(self->sampling.recorders[i], &stats);
		bytes += stats.kernel.peak_memory_bytes;
	}
	log_info("stopping", "peak_kernel_memory_bytes",
		 LOG_NUMBER((int64_t)bytes));
}

static struct error *adopt_settings(struct service *self)
{
	CLEANUP(config_put_at) struct config *fresh = NULL;
	AUTO_FREE char *waiting = NULL;
	bool needs_privilege = false;

	TRY(config_load(self->source, &fresh));
	TRY(open_exports(self, fresh, &needs_privilege));
	waiting = config_need_restart(self->first, fresh);
	config_publish(fresh);
	config_put(self->config);
	self->config = TAKE(fresh);
	process_labels_prepare(&self->labeller, &self->config->labels);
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
	return start_exports(self);
}

/* When the open intervals end or, in an idle part, the next ones start. */
static uint64_t next_step_ns(const struct service *self)
{
	uint64_t percent = self->intervals[0] ? self->config->duty_percent :
						100;

	return self->interval_start_ns +
	       self->config->interval_ns / 100 * percent;
}

static struct error *step(struct service *self)
{
	uint64_t interval_ns = self->config->interval_ns, now_ns;

	/* A server that has had a whole interval for a profile is falling behind. */
	for_each_export(thread, self)
		if (self->intervals[0])
			export_thread_sync(*thread, 0);
	if (self->intervals[0] && self->config->duty_percent < 100) {
		finish_intervals(self);
		return NULL;
	}
	if (self->intervals[0])
		publish(self);
	now_ns = clock_monotonic_ns();
	self->interval_start_ns += interval_ns;
	/* After a stall, one long profile is better than a rush of short ones. */
	if (now_ns > self->interval_start_ns + interval_ns)
		self->interval_start_ns = now_ns;
	return open_intervals(self);
}

/* Returns the signal that came, or 0 or less. */
static int await_signal(struct service *self, uint64_t deadline_ns)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct timespec wait =
		clock_timespec(deadline_ns - MIN(now_ns, deadline_ns));

	pthread_mutex_lock(&self->status.lock);
	self->status.overdue_ns = MAX(deadline_ns, now_ns) + GRACE_NS;
	pthread_mutex_unlock(&self->status.lock);
	return sigtimedwait(&self->signals, NULL, &wait);
}

static struct error *run_intervals(struct service *self)
{
	self->interval_start_ns = clock_monotonic_ns();
	for (;;) {
		int signal = await_signal(self, next_step_ns(self));

		if (signal == SIGHUP)
			TRY(reload(self));
		else if (signal > 0)
			return NULL;
		else if (clock_monotonic_ns() >= next_step_ns(self))
			TRY(step(self));
	}
}

/* All that needs a privilege comes first, and no thread until it is dropped. */
static struct error *start(struct service *self)
{
	bool needs_privilege = false;

	TRY(pid_file_claim(&self->pid_file));
	TRY(sampling_open(&self->sampling, self->first));
	TRY(open_exports(self, self->first, &needs_privilege));
	if (self->first->listen)
		TRY(http_server_open(self->first->listen, &self->sampling,
				     &self->status, &self->server));
	TRY(privileges_drop(needs_privilege ? 1ULL << CAP_DAC_OVERRIDE : 0));
	TRY(start_exports(self));
	TRY(open_intervals(self));
	return self->server ? http_server_start(self->server) : NULL;
}

/* Returns false if a destination is still busy at the deadline. */
static bool stop(struct service *self)
{
	uint64_t start_ns;
	bool idle = true;

	self->stopping = true;
	http_server_close(self->server);
	finish_intervals(self);
	start_ns = clock_monotonic_ns();
	for_each_export(thread, self)
		export_thread_flush(*thread);
	for_each_export(thread, self)
		export_thread_sync(*thread, start_ns + FLUSH_UNSTORED_NS);
	sampling_close(&self->sampling);
	for_each_export(thread, self)
		idle &= export_thread_close(*thread, start_ns + FLUSH_NS);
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
	AUTO_FREE struct service *self = xcalloc(1, sizeof(*self));
	struct error *err;

	self->source = source;
	self->config = config_get(config);
	self->pid_file = -1;
	self->first = config;
	self->status.start_seconds = clock_wall_ns() / NS_PER_SECOND;
	self->status.top.event = config->events.items[0]->name;
	self->status.overdue_ns = UINT64_MAX;
	pthread_mutex_init(&self->status.lock, NULL);
	prepare_process(&self->signals);
	process_labels_prepare(&self->labeller, &config->labels);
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
