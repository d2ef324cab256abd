// SPDX-License-Identifier: GPL-2.0-or-later
/* A folder gets each interval at once. Servers may get several as one upload. */
#include "service/destinations.h"

#include "service/export/dir_exporter.h"
#include "service/export/http_exporter.h"
#include "util/clock.h"
#include "util/log.h"

static const struct exporter_ops *const exporters[] = {
	&pyroscope_exporter,
	&otlp_exporter,
	&dir_exporter,
};

_Static_assert(ARRAY_SIZE(exporters) <= MAX_EXPORTERS, "each has a slot");

enum audience {
	TO_FOLDERS = 1,
	TO_SERVERS = 2,
};

/* Declares @thread as each export thread that has been made. */
#define for_each_export(thread, self)                                        \
	for (struct export_thread **thread = (self)->status->exports;        \
	     (thread) < (self)->status->exports + MAX_EXPORTERS; (thread)++) \
		if (*(thread))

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

struct error *destinations_open(struct destinations *self,
				const struct config *config,
				bool *needs_privilege)
{
	struct status *status = self->status;

	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++) {
		const struct exporter_ops *ops = exporters[i];
		struct exporter *exporter;
		struct spool *spool;
		struct error *err;

		if (status->exports[i] ||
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
		pthread_mutex_lock(&status->lock);
		status->exports[i] = export_thread_new(exporter, spool);
		pthread_mutex_unlock(&status->lock);
	}
	return NULL;
}

struct error *destinations_start(struct destinations *self)
{
	for_each_export(thread, self) {
		export_thread_wake(*thread);
		TRY(export_thread_start(*thread));
	}
	return NULL;
}

static bool is_among(const struct destinations *self, size_t index,
		     unsigned int audience)
{
	return self->status->exports[index] &&
	       audience &
		       (exporters[index]->is_local ? TO_FOLDERS : TO_SERVERS);
}

static bool has_any(const struct destinations *self, unsigned int audience)
{
	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++)
		if (is_among(self, i, audience))
			return true;
	return false;
}

/* Takes @taken, which may be NULL. */
static void queue(struct destinations *self, size_t event,
		  struct profile *taken, unsigned int audience)
{
	AUTO_PROFILE struct profile *profile = taken;
	AUTO_BUF struct buf entry = { 0 };
	uint64_t uptime_ns;

	if (!profile || !profile->samples.count || !has_any(self, audience))
		return;
	/* It counts back from now, since the clock may have been set meanwhile. */
	uptime_ns = (uint64_t)profile->time_ns;
	profile->time_ns +=
		(int64_t)(clock_wall_ns() - clock_read_ns(CLOCK_BOOTTIME));
	profile->time_ns = MAX(profile->time_ns, 1);
	profile_drop_index(profile);
	spool_entry_begin(profile, self->first->events.items[event]->name,
			  uptime_ns, &entry);
	for (size_t i = 0; i < ARRAY_SIZE(exporters); i++)
		if (is_among(self, i, audience))
			export_thread_put(self->status->exports[i], &entry,
					  profile);
}

void destinations_put(struct destinations *self, const struct config *config,
		      size_t event, struct profile *profile)
{
	struct upload_batch *batch = &self->batches[event];

	if (!upload_batch_is_used(batch, config) ||
	    !has_any(self, TO_SERVERS)) {
		queue(self, event, profile, TO_FOLDERS | TO_SERVERS);
		return;
	}
	upload_batch_add(batch, profile);
	queue(self, event, profile, TO_FOLDERS);
	queue(self, event, upload_batch_take(batch, config, false), TO_SERVERS);
}

void destinations_store(struct destinations *self)
{
	for_each_export(thread, self)
		export_thread_sync(*thread, 0);
}

void destinations_flush(struct destinations *self, const struct config *config,
			uint64_t deadline_ns)
{
	for (size_t i = 0; i < self->first->events.count; i++)
		queue(self, i,
		      upload_batch_take(&self->batches[i], config, true),
		      TO_SERVERS);
	for_each_export(thread, self)
		export_thread_flush(*thread);
	for_each_export(thread, self)
		export_thread_sync(*thread, deadline_ns);
}

bool destinations_close(struct destinations *self, uint64_t deadline_ns)
{
	bool idle = true;

	for_each_export(thread, self)
		idle &= export_thread_close(*thread, deadline_ns);
	return idle;
}
