// SPDX-License-Identifier: GPL-2.0-or-later
/* What `ehprof record` does and says for -e heap alone. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/cmd_record.h"
#include "elf/elf_file.h"
#include "formats/leak_table.h"
#include "profile/events.h"
#include "profile/heap_values.h"
#include "profile/units.h"
#include "recorder/heap/heap_search.h"
#include "util/clock.h"

#define SUMMARY_LEAKS 5
#define FEW_SAMPLES 50

/* As execvp() finds it. */
static int open_command(const char *name)
{
	const char *folders = getenv("PATH") ?: "/bin:/usr/bin";

	if (strchr(name, '/'))
		return open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	for (size_t length; *folders; folders += length + !!folders[length]) {
		AUTO_FREE char *path = NULL;

		length = strcspn(folders, ":");
		path = xasprintf("%.*s/%s", (int)length, folders, name);
		if (!access(path, X_OK))
			return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	}
	return -1;
}

static enum library_state foresee(const char *name)
{
	AUTO_CLOSE int fd = open_command(name);
	AUTO_ELF_FILE struct elf_file *elf = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
		return LIBRARY_READY;
	error_free(elf_file_from_fd(take_fd(&fd), (uint64_t)status.st_size,
				    name, &elf));
	if (!elf)
		return LIBRARY_READY;
	if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
	    (status.st_mode & S_ISGID && status.st_gid != getgid()))
		return LIBRARY_PRIVILEGED_PROGRAM;
	elf_for_each_segment(segment, elf)
		if (segment->type == PT_INTERP)
			return LIBRARY_READY;
	return LIBRARY_STATIC_PROGRAM;
}

struct error *record_heap_prepare(struct record_options *opts,
				  struct heap_launch *launch)
{
	enum library_state state;

	if (!opts->command || opts->recorder.target == EHPROF_TARGET_PROCESS ||
	    opts->recorder.target == EHPROF_TARGET_LIST)
		return NULL;
	TRY(heap_launch_prepare(launch, (uint32_t)opts->recorder.heap_rate));
	opts->recorder.backend_context = launch;
	/* It is run all the same, since the programs that it starts may do. */
	state = foresee(opts->command[0]);
	if (state != LIBRARY_READY)
		error_report(heap_search_explain(state, opts->command[0]));
	return NULL;
}

struct error *record_heap_check(struct recorder *rec)
{
	AUTO_FREE char *library = heap_library_find();
	struct recorder_counters stats;

	recorder_stats(rec, &stats);
	if (stats.heap.processes)
		return NULL;
	return error_new(
		"no process had the heap library, so the profile is empty: a program must be linked dynamically, not be setuid, and start with LD_PRELOAD=%s",
		library ?: HEAP_LIBRARY_NAME);
}

static void add_amount(struct buf *out, const struct profile *profile,
		       enum heap_value value, const char *words)
{
	const struct view view = { profile, value };
	char text[AMOUNT_SIZE];

	buf_printf(out, "%s%s",
		   view_amount(&view, profile_total(profile, value), text),
		   words);
}

static void add_share_complete(struct buf *out, const struct profile *profile)
{
	double all = 0, cut = 0;

	vec_for_each(sample, &profile->samples) {
		size_t index = (size_t)(sample - profile->samples.items);
		double bytes =
			(double)profile_value(profile, index,
					      HEAP_ALLOC_SPACE) +
			(double)profile_value(profile, index, HEAP_INUSE_SPACE);
		uint32_t root =
			profile_frames(profile, sample)[sample->nr_frames - 1];

		if (profile_loss(profile, sample))
			continue;
		all += bytes;
		if (profile->locations.items[root].kind == FRAME_MARKER)
			cut += bytes;
	}
	/* Rounded down, so that 100% means all. */
	if (all)
		buf_printf(out, ", %.1f%% complete",
			   (int)((all - cut) / all * 1000) / 10.0);
}

void record_heap_add_headline(struct buf *out, const struct profile *profile,
			      const struct recorder_counters *stats)
{
	buf_printf(out,
		   "ehprof: %" PRIu64 " samples in %.1f s: ", stats->samples,
		   (double)profile->duration_ns / NS_PER_SECOND);
	add_amount(out, profile, HEAP_ALLOC_SPACE, " allocated, ");
	add_amount(out, profile, HEAP_INUSE_SPACE, " in use");
	add_share_complete(out, profile);
	buf_add_char(out, '\n');
}

void record_heap_add_findings(struct buf *out, const struct profile *profile,
			      const struct recorder_counters *stats)
{
	AUTO_FRAME_NAMES struct frame_names names;

	if (stats->heap.missed_frees)
		buf_printf(
			out,
			"  note: %" PRIu64
			" sampled blocks were freed by calls that the library does not see; they are not shown as in use\n",
			stats->heap.missed_frees);
	if (stats->heap.untracked)
		buf_printf(
			out,
			"  note: %" PRIu64
			" samples had no room, so more may be in use: raise --heap-rate\n",
			stats->heap.untracked);
	if (stats->heap.processes && stats->samples < FEW_SAMPLES &&
	    profile->period > 1024)
		buf_add_text(
			out,
			"  note: so few samples give rough figures: record for longer, or lower --heap-rate\n");
	frame_names_init(&names, profile);
	leak_table_add(out, profile, &names, SUMMARY_LEAKS, "");
}
