// SPDX-License-Identifier: GPL-2.0-or-later
/* What `ehprof record` says about a recording. */
#include <inttypes.h>
#include <stdio.h>

#include "cmd/cmd_record.h"
#include "util/clock.h"
#include "util/text.h"

#define TOP_FILES 3

/* Rounded down, so that 100% means all. */
static double percent(uint64_t part, uint64_t whole)
{
	uint64_t thousandths = whole ? MIN(part, whole) * 1000 / whole : 0;

	return (double)thousandths / 10;
}

void summary_progress(struct recorder *rec, uint64_t elapsed_ns)
{
	struct recorder_counters stats;

	recorder_stats(rec, &stats);
	fprintf(stderr,
		"\r\033[Kehprof: recording, %.0f s, %" PRIu64
		" samples (Ctrl-C ends it)\r",
		(double)elapsed_ns / NS_PER_SECOND,
		stats.samples + stats.polled);
}

static void add_drops(struct buf *out, const struct recorder_counters *stats)
{
	size_t start = out->size;

	for (int drop = 0; drop < EHPROF_NR_DROPS; drop++)
		if (stats->weighted_drops[drop])
			buf_printf(out, "%s%" PRIu64 " %s",
				   out->size == start ? "  dropped: " : ", ",
				   stats->weighted_drops[drop], drop_key(drop));
	buf_add_text(out, out->size == start ? "  dropped: none\n" : "\n");
}

static void add_truncations(struct buf *out,
			    const struct recorder_counters *stats)
{
	size_t start = out->size;

	for (int stop = 0; stop < EHPROF_NR_STOP_REASONS; stop++)
		if (stats->weighted_stops[stop] &&
		    !stop_reason_is_complete(stop))
			buf_printf(out, "%s%" PRIu64 " %s",
				   out->size == start ? "  cut short: " : ", ",
				   stats->weighted_stops[stop],
				   stop_reason_describe(stop));
	if (out->size != start)
		buf_add_char(out, '\n');
}

/* The file of the last frame that a truncated stack has, as a string, or 0. */
static uint32_t last_file(const struct profile *profile,
			  const struct profile_sample *sample)
{
	const uint32_t *end =
		profile_frames(profile, sample) + sample->nr_frames;
	const struct profile_location *last;

	if (sample->nr_frames < 2 ||
	    profile->locations.items[end[-1]].kind != FRAME_MARKER)
		return 0;
	last = &profile->locations.items[end[-2]];
	return last->kind == FRAME_KERNEL ?
		       0 :
		       profile->mappings.items[last->mapping].file;
}

static void add_worst_files(struct buf *out, const struct profile *profile)
{
	uint32_t nr_strings = profile_nr_strings(profile);
	AUTO_FREE int64_t *counts = xcalloc(nr_strings, sizeof(*counts));

	for (size_t i = 0; i < profile->samples.count; i++)
		counts[last_file(profile, &profile->samples.items[i])] +=
			profile_value(profile, i, 0);
	counts[0] = 0;
	for (int shown = 0; shown < TOP_FILES; shown++) {
		uint32_t worst = 0;

		for (uint32_t file = 1; file < nr_strings; file++)
			if (counts[file] > counts[worst])
				worst = file;
		if (!worst)
			return;
		buf_printf(out, "    %" PRId64 " in ", counts[worst]);
		text_add_printable(out, profile_string(profile, worst));
		buf_add_char(out, '\n');
		counts[worst] = 0;
	}
}

static void add_target_notes(struct buf *out, const struct record_options *opts,
			     uint64_t samples)
{
	AUTO_FREE char *hint = target_options_hint(&opts->target);
	const struct event_type *event = opts->recorder.event;

	if (hint)
		buf_printf(out, "  note: %s\n", hint);
	if (samples || records_heap(opts))
		return;
	buf_add_text(out, "  note: nothing was sampled: record for longer");
	if (!event || !event->polls) {
		buf_add_text(out, ", or see where it waits with -e wall");
		if (opts->recorder.target == EHPROF_TARGET_PROCESS)
			buf_printf(out, " or 'ehprof dump -p %d'",
				   (int)opts->recorder.pid);
		else if (!opts->command)
			buf_add_text(out, " or 'ehprof dump'");
	}
	buf_add_char(out, '\n');
}

static void add_notes(struct buf *out, struct recorder *rec,
		      const struct recorder_counters *stats, bool is_heap)
{
	static const struct {
		uint32_t feature;
		const char *note;
	} lacks[] = {
		{ EHPROF_FEATURE_KERNEL_STACKS,
		  "kernel stacks need CONFIG_STACKTRACE" },
		{ EHPROF_FEATURE_KERNEL_NAMES,
		  "kernel frames have no names without CONFIG_KALLSYMS: 'ehprof symbolize' takes them from vmlinux" },
		{ EHPROF_FEATURE_KERNEL_UNWIND,
		  "on a real-time kernel, the reader finishes every user stack" },
	};

	if (stats->derived)
		buf_printf(
			out,
			"  %.1f%% used rules derived from machine code, not the compiler's\n",
			percent(stats->derived,
				stats->samples + stats->polled));
	if (stats->deferred_maps)
		buf_printf(
			out,
			"  %.1f%% used mappings read just after the sample\n",
			percent(stats->deferred_maps, stats->samples));
	if (stats->kernel.backed_off)
		buf_printf(
			out,
			"  note: the rate backed off, to stay within -F and --max-overhead; the samples carry the weight of %" PRIu64
			" skipped events\n",
			(uint64_t)stats->kernel.backed_off);
	if (stats->kernel.cpus_failed)
		buf_printf(
			out,
			"  note: a CPU that came online was not sampled: %s\n",
			recorder_uses_perf(rec) ? "start again" :
						  "raise --kernel-memory");
	for (size_t i = 0; i < ARRAY_SIZE(lacks); i++)
		if (!is_heap && !recorder_uses_perf(rec) &&
		    !(recorder_features(rec) & lacks[i].feature))
			buf_printf(out, "  note: %s\n", lacks[i].note);
	if (recorder_uses_perf(rec) &&
	    stats->weighted_stops[EHPROF_STOP_NO_INTERP_FRAMES])
		buf_add_text(
			out,
			"  note: a running script's own functions need the module\n");
	for (const char *hint; (hint = recorder_next_hint(rec));)
		buf_printf(out, "  note: %s\n", hint);
}

static void add_shell_word(struct buf *out, const char *path)
{
	AUTO_FREE char *word = text_printable(path);
	bool plain = !word[strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789"
					"ABCDEFGHIJKLMNOPQRSTUVWXYZ./_+-")];

	buf_add_text(out, plain ? "" : "'");
	buf_add_text(out, *word == '-' ? "./" : "");
	for (const char *at = word; *at; at++)
		if (*at == '\'')
			buf_add_text(out, "'\\''");
		else
			buf_add_char(out, *at);
	buf_add_text(out, plain ? "\n" : "'\n");
}

static void add_headline(struct buf *out, struct recorder *rec,
			 const struct profile *profile,
			 const struct recorder_counters *stats,
			 uint64_t samples, uint64_t complete)
{
	buf_printf(out,
		   "ehprof: %" PRIu64 " samples in %.1f s, %.1f%% complete",
		   samples, (double)profile->duration_ns / NS_PER_SECOND,
		   percent(complete, samples));
	if (recorder_uses_perf(rec))
		buf_add_text(
			out,
			"\n  backend: perf; the module costs less, and adds waits, crashes, script frames and stacks over 64 KiB\n");
	else
		buf_printf(
			out,
			", %.1f%% finished in the kernel\n  backend: module\n",
			percent(stats->in_kernel, stats->samples));
}

void summary_print(struct recorder *rec, const struct profile *profile,
		   const struct record_options *opts, bool is_file)
{
	AUTO_BUF struct buf out = { 0 };
	uint64_t samples = 0, complete = 0;
	struct recorder_counters stats;

	/* Every count is in the profile's own unit, so that the two agree. */
	recorder_stats(rec, &stats);
	for (int stop = 0; stop < EHPROF_NR_STOP_REASONS; stop++) {
		samples += stats.weighted_stops[stop];
		if (stop_reason_is_complete(stop))
			complete += stats.weighted_stops[stop];
	}
	if (records_heap(opts))
		record_heap_add_headline(&out, profile, &stats);
	else
		add_headline(&out, rec, profile, &stats, samples, complete);
	add_drops(&out, &stats);
	add_truncations(&out, &stats);
	add_worst_files(&out, profile);
	add_target_notes(&out, opts, samples);
	add_notes(&out, rec, &stats, records_heap(opts));
	if (records_heap(opts))
		record_heap_add_findings(&out, profile, &stats);
	if (is_file && opts->format == FORMAT_FIREFOX) {
		buf_add_text(&out,
			     "  load it at https://profiler.firefox.com: ");
		add_shell_word(&out, opts->output);
	} else if (is_file) {
		buf_printf(&out, "  open it with: %s ",
			   opts->format == FORMAT_HTML ? "xdg-open" :
			   opts->format == FORMAT_TEXT ? "less" :
							 "ehprof report");
		add_shell_word(&out, opts->output);
	}
	fputs(buf_text(&out), stderr);
}

void summary_json(struct recorder *rec, struct buf *out)
{
	struct recorder_counters stats;

	recorder_stats(rec, &stats);
	const struct {
		const char *key;
		uint64_t value;
	} counters[] = {
		{ "taken", stats.kernel.taken },
		{ "samples", stats.samples },
		{ "polled", stats.polled },
		{ "stacks_read", stats.stacks_read },
		{ "crashes", stats.crashes },
		{ "complete", stats.complete },
		{ "in_kernel", stats.in_kernel },
		{ "warm_samples", stats.warm_samples },
		{ "warm_in_kernel", stats.warm_in_kernel },
		{ "late_mappings", stats.deferred_maps },
		{ "derived", stats.derived },
		{ "backed_off", stats.kernel.backed_off },
		{ "user_frames", stats.kernel.user_frames },
		{ "cache_misses", stats.kernel.cache_misses },
		{ "ring_bytes", stats.kernel.ring_bytes },
		{ "interrupt_ns", stats.kernel.interrupt_ns },
		{ "longest_interrupt_ns", stats.kernel.longest_interrupt_ns },
		{ "peak_kernel_bytes", stats.kernel.peak_memory_bytes },
		{ "tables_evicted", stats.kernel.tables_evicted },
		{ "objects_refused", stats.kernel.dsos_refused },
		{ "heap_processes", stats.heap.processes },
		{ "heap_missed_frees", stats.heap.missed_frees },
		{ "heap_untracked", stats.heap.untracked },
	};

	buf_add_text(out, "{\n");
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		buf_printf(out, "  \"%s\": %" PRIu64 ",\n", counters[i].key,
			   counters[i].value);
	for (int drop = 0; drop < EHPROF_NR_DROPS; drop++)
		buf_printf(out, "%s\"%s\": %" PRIu64,
			   drop ? ", " : "  \"drops\": {", drop_key(drop),
			   (uint64_t)stats.kernel.drops[drop]);
	for (int stop = 1; stop < EHPROF_NR_STOP_REASONS; stop++)
		buf_printf(out, "%s\"%s\": %" PRIu64,
			   stop > 1 ? ", " : "},\n  \"ends\": {",
			   stop_reason_key(stop), stats.stops[stop]);
	buf_add_text(out, "}\n}\n");
}
