// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * `ehprof serve` with no kernel: the whole service, but for the recorder, the
 * machine-wide lock and the wall clock. It replays files of the current folder:
 *
 *   *.once   a profile for one interval, taken in order of name and removed
 *   steady   the profile for any other interval
 *   clock    seconds to add to the time of day
 *
 * A sample's labels pid, process, exe and cgroups describe its process.
 */
#include <fcntl.h>
#include <glob.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "profile/sample_times.h"
#include "profile/subset.h"
#include "formats/profile_read.h"
#include "recorder/self_test.h"
#include "recorder/threads/thread_dump.h"
#include "service/pid_file.h"
#include "service/labels/process_labels.h"
#include "util/clock.h"

struct interval {
	struct interval_options options;
	uint64_t start_ns;
};

static long clock_offset(void)
{
	AUTO_CLOSE int fd = open("clock", O_RDONLY | O_CLOEXEC);
	char text[32] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return 0;
	return strtol(text, NULL, 10);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (clock == CLOCK_REALTIME)
		now->tv_sec += clock_offset();
	return result;
}

struct error *pid_file_claim(int *fd)
{
	return NULL;
}

void self_test_run(unsigned int wanted, const struct recorder_options *like,
		   struct self_test_result results[SELF_TEST_NR_PARTS])
{
	for (int i = 0; i < SELF_TEST_NR_PARTS; i++)
		results[i].outcome = SELF_TEST_NOT_TRIED;
}

struct error *recorder_open(const struct recorder_options *opts,
			    struct recorder **out)
{
	*out = NULL;
	return NULL;
}

void recorder_close(struct recorder *rec)
{
}

struct error *recorder_start(struct recorder *rec)
{
	return NULL;
}

void recorder_stop(struct recorder *rec)
{
}

void recorder_wait_for_crashes(struct recorder *rec)
{
}

uint32_t recorder_features(const struct recorder *rec)
{
	return EHPROF_FEATURE_CRASHES;
}

void recorder_stats(struct recorder *rec, struct recorder_counters *stats)
{
	memset(stats, 0, sizeof(*stats));
}

const char *recorder_next_hint(struct recorder *rec)
{
	return NULL;
}

struct interval *interval_open(struct recorder *rec,
			       const struct interval_options *opts)
{
	struct interval interval = { *opts, clock_monotonic_ns() };

	return xmemdup(&interval, sizeof(interval));
}

void interval_close(struct interval *interval)
{
	free(interval);
}

static char *label_text(const struct profile *profile, uint32_t index,
			const char *key)
{
	const struct profile_label *label = profile_find_label(
		profile, &profile->samples.items[index], key);

	return (char *)profile_string(profile, label ? label->text : 0);
}

static int add_thread_labels(struct profile *profile,
			     const struct process *process,
			     struct profile_label *labels)
{
	static const char *const keys[] = { LABEL_PID, LABEL_TID, LABEL_PROCESS,
					    LABEL_COMM };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		labels[i].key = profile_intern(profile, keys[i]);
	labels[0].number = labels[1].number = process->pid;
	labels[2].text = labels[3].text =
		profile_intern(profile, process->comm);
	return ARRAY_SIZE(keys);
}

static void replay_sample(const struct interval *interval,
			  struct subset *subset, uint32_t index)
{
	const struct profile *from = subset->from;
	const char *comm = label_text(from, index, "process");
	struct process process = {
		.pid = (pid_t)strtol(label_text(from, index, "pid"), NULL, 10),
		.executable = label_text(from, index, "exe"),
		.cgroups = label_text(from, index, "cgroups"),
	};
	struct sample_label texts[MAX_PROCESS_LABELS];
	struct profile_label labels[MAX_PROCESS_LABELS + 4] = { 0 };
	uint32_t copy;
	int count;

	memcpy(process.comm, comm, strnlen(comm, sizeof(process.comm) - 1));
	process.kernel_thread = !strncmp(comm, "kworker", strlen("kworker"));
	count = interval->options.label(interval->options.context, &process,
					texts);
	if (count < 0)
		return;
	for (int i = 0; i < count; i++) {
		labels[i].key = profile_intern(subset->to, texts[i].key);
		labels[i].text = profile_intern(subset->to, texts[i].value);
	}
	if (interval->options.thread_labels)
		count +=
			add_thread_labels(subset->to, &process, labels + count);
	subset_stack(subset, index);
	copy = profile_add_sample(subset->to, subset->stack.items,
				  subset->stack.count, labels, (size_t)count,
				  from->values.items +
					  (size_t)index * from->nr_types);
	profile_copy_times(subset->to, copy, from, index);
}

static struct profile *next_profile(void)
{
	struct profile *profile = NULL;
	glob_t found;

	if (glob("*.once", 0, NULL, &found)) {
		error_free(profile_read("steady", &profile));
	} else {
		error_report(profile_read(found.gl_pathv[0], &profile));
		unlink(found.gl_pathv[0]);
	}
	globfree(&found);
	return profile ?: profile_new();
}

struct profile *interval_take(struct interval *interval)
{
	AUTO_PROFILE struct profile *source = next_profile();
	AUTO_SUBSET struct subset subset = { .from = source };
	uint64_t now_ns = clock_monotonic_ns();

	subset_start(&subset);
	for (uint32_t i = 0; i < source->samples.count; i++)
		replay_sample(interval, &subset, i);
	subset.to->duration_ns = (int64_t)(now_ns - interval->start_ns);
	subset.to->time_ns = (int64_t)clock_wall_ns() - subset.to->duration_ns;
	interval->start_ns = now_ns;
	return TAKE(subset.to);
}

uint64_t interval_last_end_ns(struct interval *interval)
{
	return interval->start_ns;
}

/* Each sample of the next profile is a thread. */
struct error *recorder_dump(struct recorder *rec,
			    const struct dump_options *opts,
			    struct thread_dump **out)
{
	struct interval interval = { opts->labels, clock_monotonic_ns() };
	struct thread_dump *dump = *out = xcalloc(1, sizeof(**out));

	interval.options.thread_labels = true;
	dump->profile = interval_take(&interval);
	if (!dump->profile->nr_types)
		profile_add_type(dump->profile, "threads", "count");
	vec_for_each(sample, &dump->profile->samples) {
		uint32_t pid = (uint32_t)profile_find_label(dump->profile,
							    sample, LABEL_PID)
				       ->number;

		vec_push(&dump->threads, { sample, pid, pid });
	}
	return NULL;
}

void thread_dump_free(struct thread_dump *dump)
{
	if (!dump)
		return;
	profile_free(dump->profile);
	vec_free(&dump->threads);
	free(dump);
}

int main(int argc, char **argv)
{
	int status = 0;

	return error_report(cmd_serve(argc, argv, &status)) ?: status;
}
