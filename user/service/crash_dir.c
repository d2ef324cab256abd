// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps crash reports. A crash loop must wear out neither the flash nor the log. */
#include "service/crash_dir.h"

#include <inttypes.h>

#include "formats/crash_report.h"
#include "service/config/config.h"
#include "service/spool/file_queue.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/map.h"
#include "util/thread.h"

#define MAX_FOLDER_BYTES (1 << 20)
#define MINUTE_NS (60 * NS_PER_SECOND)
#define KNOWN_KINDS 32
/* Crashes are of one kind if they agree in this many frames. */
#define KIND_FRAMES 32

/* It lets @burst through at once, and then one every @gap_ns. */
struct rate {
	uint64_t burst, gap_ns;
};

static const struct rate of_one_kind = { 3, 60 * MINUTE_NS };
/* A program whose crashes all differ leaves room for the others'. */
static const struct rate of_one_program = { 15, 10 * MINUTE_NS };
/* Root has one of its own, so that no other user can keep its crashes out. */
static const struct rate of_all = { 40, MINUTE_NS };

struct bucket {
	uint64_t key, due_ns;
};

/* But for @notice, only the recorder's thread for crashes uses it. */
struct crash_dir {
	char *path; /* NULL if no report is kept */
	struct file_queue files;
	/* Guards @notice, and is held for each call. */
	pthread_mutex_t notice_lock;
	crash_notice_fn *notice;
	void *context;
	struct bucket kinds[KNOWN_KINDS], programs[KNOWN_KINDS], root, others;
	uint64_t left_out, logged_ns;
};

struct error *crash_dir_open(const struct config *config,
			     crash_notice_fn *notice, void *context,
			     bool *needs_privilege, struct crash_dir **out)
{
	bool has_spool = config->spool && strcmp(config->spool, "memory") != 0;
	struct file_queue files = FILE_QUEUE_IN_MEMORY;
	const char *asked = config->crash_dir;
	static struct crash_dir only = { .notice_lock =
						 PTHREAD_MUTEX_INITIALIZER };

	only.notice = notice;
	only.context = context;
	if (asked ? !strcmp(asked, "off") : config->spool && !has_spool) {
		/* The trigger must still learn of crashes. */
		*out = config->triggers[TRIGGER_CRASH].is_on ? &only : NULL;
		return NULL;
	}
	if (asked)
		TRY(error_context(file_queue_open(asked, CRASH_REPORT_SUFFIX,
						  &files),
				  "crash-dir"));
	*needs_privilege |= files.foreign;
	*out = &only;
	(*out)->path = asked ? xstrdup(asked) :
			       xasprintf("%s/crashes",
					 has_spool ? config->spool :
						     CONFIG_DEFAULT_SPOOL);
	(*out)->files = files;
	return NULL;
}

static void log_left_out(struct crash_dir *dir, uint64_t now_ns)
{
	if (dir->left_out)
		log_warn("crashes left out, as they repeat or come too fast",
			 "count", LOG_NUMBER((int64_t)dir->left_out));
	dir->left_out = 0;
	dir->logged_ns = now_ns;
}

void crash_dir_end_notices(struct crash_dir *dir)
{
	if (!dir)
		return;
	LOCKED(&dir->notice_lock);

	dir->notice = NULL;
}

void crash_dir_flush(struct crash_dir *dir)
{
	if (dir)
		log_left_out(dir, 0);
}

/* A rule that cannot be decided any more may be one that excludes the process. */
static bool is_wanted(const struct process *process)
{
	CLEANUP(config_put_at) struct config *config = config_current();
	AUTO_FREE struct labeller *labeller = xcalloc(1, sizeof(*labeller));
	struct sample_label labels[MAX_PROCESS_LABELS];

	if (!config)
		return false;
	process_labels_prepare(labeller, &config->labels);
	return process_labels_get(labeller, process, labels) >= 0;
}

static uint64_t hash_text(const char *text, uint64_t hash)
{
	return hash_bytes(text, strlen(text), hash);
}

static uint64_t hash_kind(const struct crash *crash, uint64_t program)
{
	const struct profile *stack = crash->stack;
	uint64_t hash = hash_mix(program, (uint64_t)crash->cause.signal);

	for (size_t i = 0; i < MIN(stack->frames.count, KIND_FRAMES); i++) {
		const struct profile_location *at =
			&stack->locations.items[stack->frames.items[i]];

		/* Other addresses differ from run to run. */
		if (at->kind == FRAME_NATIVE)
			hash = hash_mix(hash, at->address);
	}
	return hash;
}

/* A new key takes the place of the bucket that is nearest to being full. */
static struct bucket *find_bucket(struct bucket buckets[KNOWN_KINDS],
				  uint64_t key)
{
	struct bucket *idlest = buckets;

	for (struct bucket *each = buckets; each < buckets + KNOWN_KINDS;
	     each++) {
		if (each->key == key)
			return each;
		if (each->due_ns < idlest->due_ns)
			idlest = each;
	}
	*idlest = (struct bucket){ key };
	return idlest;
}

static bool admit(struct crash_dir *dir, const struct crash *crash,
		  uint64_t now_ns)
{
	uint64_t program = hash_text(
		*crash->executable ? crash->executable : crash->process, 0);
	const struct {
		struct bucket *bucket;
		const struct rate *rate;
	} limits[] = {
		{ find_bucket(dir->kinds, hash_kind(crash, program)),
		  &of_one_kind },
		{ find_bucket(dir->programs, program), &of_one_program },
		{ crash->uid ? &dir->others : &dir->root, &of_all },
	};

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		if (limits[i].bucket->due_ns >
		    now_ns + (limits[i].rate->burst - 1) *
				     limits[i].rate->gap_ns)
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		limits[i].bucket->due_ns =
			MAX(limits[i].bucket->due_ns, now_ns) +
			limits[i].rate->gap_ns;
	return true;
}

/* The folder is listed anew each time, since people move and delete reports. */
static struct error *store(struct crash_dir *dir, const struct crash *crash,
			   char **path)
{
	AUTO_FREE char *tail =
		xasprintf("-%s" CRASH_REPORT_SUFFIX,
			  UTC_TEXT("%Y%m%dT%H%M%SZ", crash->time_ns));
	struct file_queue *files = &dir->files;
	uint64_t last_number = files->last_number;
	AUTO_BUF struct buf text = { 0 };
	struct queue_item *item;

	file_queue_close(files);
	TRY(file_queue_open(dir->path, CRASH_REPORT_SUFFIX, files));
	files->last_number = MAX(files->last_number, last_number);
	crash_report_write(crash, &text);
	item = file_queue_add(files, text.data, text.size);
	while (files->cost > MAX_FOLDER_BYTES && files->first != item)
		file_queue_remove(files, files->first);
	TRY(file_queue_write(files, item, tail));
	*path = xasprintf("%s/%s", dir->path, item->name);
	return NULL;
}

void crash_dir_add(void *context, const struct crash *crash,
		   const struct process *process)
{
	uint64_t now_ns = clock_monotonic_ns();
	struct crash_dir *dir = context;
	AUTO_FREE char *path = NULL;
	struct error *err;

	if (!is_wanted(process))
		return;
	dir->left_out += crash->cause.skipped;
	if (!admit(dir, crash, now_ns)) {
		dir->left_out++;
		if (now_ns - dir->logged_ns >= MINUTE_NS)
			log_left_out(dir, now_ns);
		return;
	}
	log_left_out(dir, now_ns);
	err = dir->path ? store(dir, crash, &path) : NULL;
	log_warn("crash", "process", crash->process, "pid",
		 LOG_NUMBER(crash->pid), "signal",
		 crash_signal_name(crash->cause.signal) ?: "unknown",
		 err ? "error" : "report",
		 err  ? err->message :
		 path ?:
			"off");
	error_free(err);
	LOCKED(&dir->notice_lock);

	if (dir->notice)
		dir->notice(dir->context, (pid_t)crash->pid, crash->process,
			    crash->cause.signal);
}
