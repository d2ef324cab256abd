// SPDX-License-Identifier: GPL-2.0-or-later
/* The service's figures, in Prometheus's text format. */
#include "service/server/routes.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

/* A 64-bit field of a struct of statistics. Counters end in "_total". */
struct metric {
	const char *name;
	size_t offset;
	const char *help;
	/* For an array of counters. Those with no @reason are left out. */
	const char *(*reason)(int);
	int count;
};

/* One such struct, and the label that tells it from the others. */
struct source {
	char label[48];
	union {
		struct recorder_counters capture;
		struct export_stats export;
		struct history_stats history;
	} stats;
};

typedef VEC(struct source) source_list;

#define CAPTURE(field) offsetof(struct recorder_counters, field)
#define HISTORY(field) offsetof(struct history_stats, field)
#define EXPORT(field) offsetof(struct export_stats, field)

static const char *drop_reason(int drop)
{
	return drop_key((enum ehprof_drop)drop);
}

static const char *stop_reason(int end)
{
	return stop_reason_key((enum ehprof_stop_reason)end);
}

static const char *loss_reason(int outcome)
{
	static const char *const reasons[NR_OUTCOMES] = {
		[OUTCOME_SPOOL_FULL] = "spool_full",
		[OUTCOME_REFUSED] = "refused",
		[OUTCOME_TOO_LATE] = "too_late",
		[OUTCOME_DAMAGED] = "damaged",
	};

	return reasons[outcome];
}

static const struct metric capture_metrics[] = {
	{ "samples_taken_total", CAPTURE(kernel.taken),
	  "Samples that the module took." },
	{ "samples_total", CAPTURE(samples),
	  "Samples that reached the reader." },
	{ "samples_complete_total", CAPTURE(complete),
	  "Samples with a whole stack." },
	{ "samples_spilled_total", CAPTURE(kernel.stack_copies),
	  "Samples that the reader had to finish." },
	{ "samples_derived_total", CAPTURE(derived),
	  "Samples unwound with a rule derived from code." },
	{ "samples_stackless_total", CAPTURE(overflowed),
	  "Samples counted without a stack, for lack of memory." },
	{ "samples_undecided_total", CAPTURE(undecided),
	  "Samples left out, as a rule needs what is not known of their process." },
	{ "samples_skipped_total", CAPTURE(kernel.backed_off),
	  "Events skipped to cap the overhead; later samples carry their weight." },
	{ "kernel_memory_bytes", CAPTURE(kernel.memory_bytes),
	  "Memory that the module holds." },
	{ "objects", CAPTURE(dsos), "Binaries known at present." },
	{ "processes", CAPTURE(processes), "Processes known at present." },
	{ "samples_dropped_total", CAPTURE(kernel.drops),
	  "Samples that the backend lost.", drop_reason, EHPROF_NR_DROPS },
	{ "stack_ends_total", CAPTURE(stops), "Stacks, by how they ended.",
	  stop_reason, EHPROF_NR_STOP_REASONS },
};

static const struct metric export_metrics[] = {
	{ "profiles_delivered_total", EXPORT(spool.outcomes[OUTCOME_DELIVERED]),
	  "Profiles that arrived whole." },
	{ "profiles_restamped_total", EXPORT(restamped),
	  "Late profiles that were sent under the present time." },
	{ "profiles_thinned_total", EXPORT(thinned),
	  "Profiles that were made coarser to fit upload-budget." },
	{ "profiles_kept_total", EXPORT(spool.kept),
	  "Files made of samples that the server would not take." },
	{ "pushes_total", EXPORT(pushes), "Requests sent, or files written." },
	{ "push_failures_total", EXPORT(failed_pushes), "Pushes that failed." },
	{ "pushed_bytes_total", EXPORT(bytes), "Compressed bytes sent." },
	{ "last_delivery_timestamp_seconds", EXPORT(last_success_seconds),
	  "When a push last succeeded, or 0." },
	{ "spool_profiles", EXPORT(spool.profiles), "Profiles that wait." },
	{ "spool_bytes", EXPORT(spool.bytes), "The room that they take." },
	{ "spool_write_failures_total", EXPORT(spool.write_failures),
	  "Writes that the spool's disk refused." },
	{ "profiles_dropped_total", EXPORT(spool.outcomes),
	  "Profiles that never arrived, in whole or in part.", loss_reason,
	  NR_OUTCOMES },
};

static const struct metric history_metrics[] = {
	{ "history_bytes", HISTORY(bytes), "Memory that the history takes." },
	{ "history_limit_bytes", HISTORY(limit), "The cap on that." },
	{ "history_seconds", HISTORY(seconds), "How far back it reaches." },
};

static void add_heading(struct buf *out, const char *prefix, const char *name,
			const char *help)
{
	buf_printf(out, "# HELP %s%s %s\n# TYPE %s%s %s\n", prefix, name, help,
		   prefix, name,
		   text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void add_values(struct buf *out, const struct metric *m,
		       const struct source *source)
{
	const char *field = (const char *)&source->stats + m->offset;

	for (int i = 0; i < MAX(m->count, 1); i++) {
		uint64_t value;

		memcpy(&value, field + i * sizeof(value), sizeof(value));
		if (!m->reason)
			buf_printf(out, "ehprof_%s{%s} %" PRIu64 "\n", m->name,
				   source->label, value);
		else if (m->reason(i))
			buf_printf(out,
				   "ehprof_%s{%s,reason=\"%s\"} %" PRIu64 "\n",
				   m->name, source->label, m->reason(i), value);
	}
}

static void add_metrics(struct buf *out, const struct metric *metrics,
			size_t count, const source_list *sources)
{
	for (const struct metric *m = metrics; m < metrics + count; m++) {
		add_heading(out, "ehprof_", m->name, m->help);
		vec_for_each(source, sources)
			add_values(out, m, source);
	}
}

static void add_captures(struct collector *collector, struct buf *out)
{
	const struct sampling *sampling = collector->sampling;
	AUTO_VEC source_list sources = { 0 };

	for (size_t i = 0; i < sampling->count; i++) {
		struct source source;

		snprintf(source.label, sizeof(source.label), "event=\"%s\"",
			 sampling->events[i]->name);
		recorder_stats(sampling->recorders[i], &source.stats.capture);
		vec_push(&sources, source);
	}
	add_metrics(out, capture_metrics, ARRAY_SIZE(capture_metrics),
		    &sources);
	add_heading(out, "ehprof_", "interrupt_seconds_total",
		    "Time that sampling took in the kernel.");
	vec_for_each(source, &sources)
		buf_printf(out, "ehprof_interrupt_seconds_total{%s} %.6f\n",
			   source->label,
			   (double)source->stats.capture.kernel.interrupt_ns /
				   NS_PER_SECOND);
	for (size_t i = 0; i < sources.count; i++)
		collector_history_stats(collector, i,
					&sources.items[i].stats.history);
	add_metrics(out, history_metrics, ARRAY_SIZE(history_metrics),
		    &sources);
}

static void add_exports(struct export_thread *const *exports, struct buf *out)
{
	AUTO_VEC source_list sources = { 0 };

	for (int i = 0; i < MAX_EXPORTERS; i++) {
		struct source source;

		if (!exports[i])
			continue;
		export_thread_stats(exports[i], &source.stats.export);
		snprintf(source.label, sizeof(source.label),
			 "destination=\"%s\"", source.stats.export.destination);
		vec_push(&sources, source);
	}
	add_metrics(out, export_metrics, ARRAY_SIZE(export_metrics), &sources);
}

static void add_plain(struct buf *out, const char *name, double value,
		      const char *help)
{
	add_heading(out, "", name, help);
	buf_printf(out, "%s %.15g\n", name, value);
}

static void add_process(const struct status *status, struct buf *out)
{
	double page = (double)sysconf(_SC_PAGESIZE), resident, shared;
	AUTO_BUF struct buf statm = { 0 };
	char *next;

	error_free(file_read("/proc/self/statm", 256, &statm));
	next = strchrnul(buf_text(&statm), ' ');
	resident = (double)strtoul(next, &next, 10) * page;
	shared = (double)strtoul(next, &next, 10) * page;
	add_plain(out, "ehprof_private_memory_bytes", resident - shared,
		  "Resident memory that no file backs.");
	add_plain(out, "process_resident_memory_bytes", resident,
		  "Resident memory, libraries included.");
	add_plain(out, "process_cpu_seconds_total",
		  (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) /
			  NS_PER_SECOND,
		  "The reader's CPU time.");
	add_plain(out, "process_start_time_seconds",
		  (double)status->start_seconds, "When the service started.");
}

void metrics_write(struct collector *collector, struct status *status,
		   struct buf *out)
{
	struct export_thread *exports[MAX_EXPORTERS];

	add_heading(out, "ehprof_", "build_info", "The reader's version.");
	buf_add_text(out,
		     "ehprof_build_info{version=\"" EHPROF_VERSION "\"} 1\n");
	pthread_mutex_lock(&status->lock);
	memcpy(exports, status->exports, sizeof(exports));
	add_plain(out, "ehprof_intervals_total", (double)status->intervals,
		  "Intervals that have ended.");
	add_plain(out, "ehprof_reloads_total", (double)status->reloads,
		  "Reloads asked for.");
	add_plain(out, "ehprof_reload_failures_total",
		  (double)status->failed_reloads,
		  "Reloads that kept the old settings.");
	add_plain(out, "ehprof_snapshots_total", (double)status->snapshots,
		  "Snapshots that a trigger saved.");
	add_plain(out, "ehprof_snapshot_failures_total",
		  (double)status->failed_snapshots,
		  "Snapshots that could not be saved, in whole or in part.");
	pthread_mutex_unlock(&status->lock);
	add_captures(collector, out);
	add_exports(exports, out);
	add_process(status, out);
}
