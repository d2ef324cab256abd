// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The work on one object: its unwind data, and the names of its sites. Results
 * count only once the module confirms that the file did not change meanwhile.
 */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "recorder/dso_open.h"

#define MAX_TRIES 3
#define RETRY_NS (3 * NS_PER_SECOND)

static bool start_tables(struct recorder *rec, struct job *job)
{
	struct unwind_tables_options opts = { .no_derive =
						      rec->opts.no_derive };
	struct dso *known = job->known;
	struct ehprof_interp_layout script;

	if (known->tables)
		return true;
	UNLOCKED(rec);

	if (!succeeded(unwind_tables_new(job->elf, &opts, &known->tables)) ||
	    job_met_read_error(job))
		return false;
	if (runtimes_add_dso(rec->runtimes, known->id, job->elf, known->tables,
			     &script))
		ioctl(rec->device, EHPROF_IOC_ATTACH_INTERP, &script);
	return true;
}

/* The module refuses what it has already, or has no room for. Samples spill. */
static void upload(const struct recorder *rec, const struct dso *known,
		   const struct unwind_table *chunk)
{
	const uint64_t limit = 1ULL << EHPROF_FRAME_OFFSET_BITS;
	struct ehprof_upload request = {
		.id = known->id,
		.nr_entries = chunk->nr_entries,
		.start = chunk->start + known->lead,
		.end = MIN(MIN(chunk->end, limit) + known->lead, limit),
		.index_address = (uintptr_t)chunk->index,
		.bytes_address = (uintptr_t)chunk->bytes,
		.size = chunk->size,
	};

	if (rec->features & EHPROF_FEATURE_KERNEL_UNWIND)
		ioctl(rec->device, EHPROF_IOC_UPLOAD, &request);
}

/* An empty table stops the spills. An expired object starts afresh instead. */
static void give_up(struct recorder *rec, struct dso *known, bool expired)
{
	struct unwind_table nothing = { .end = UINT64_MAX };

	known->failed = true;
	known->wanted.count = 0;
	if (expired) {
		dso_cache_release(rec, known);
	} else {
		UNLOCKED(rec);

		upload(rec, known, &nothing);
	}
	recorder_wake(rec);
}

static bool load_chunk(struct recorder *rec, struct job *job, uint64_t offset)
{
	struct dso *known = job->known;
	AUTO_FREE struct unwind_table *chunk = NULL;

	{
		UNLOCKED(rec);

		if (!succeeded(unwind_tables_build(
			    known->tables, offset - known->lead, &chunk)) ||
		    job_met_read_error(job) ||
		    job_file_has_changed(rec, known->id, elf_file_fd(job->elf)))
			return false;
		upload(rec, known, chunk);
	}
	dso_cache_keep_chunk(rec, known, TAKE(chunk));
	recorder_wake(rec);
	return true;
}

static bool load_chunks(struct recorder *rec, struct job *job)
{
	struct dso *known = job->known;
	AUTO_VEC offsets_t wanted = known->wanted;

	memset(&known->wanted, 0, sizeof(known->wanted));
	vec_for_each(offset, &wanted) {
		const struct kept_chunk *kept =
			dso_cache_find_chunk(known, *offset);

		if ((!kept || kept->uploaded_ns < job->working_ns) &&
		    !load_chunk(rec, job, *offset)) {
			vec_append(&known->wanted, wanted.items, wanted.count);
			return false;
		}
	}
	return true;
}

/* Queues @next for work that is as old as that which @job has in hand. */
static void pass_on(struct recorder *rec, const struct job *job,
		    struct job *next)
{
	next->asked_ns = MIN(next->asked_ns ?: UINT64_MAX, job->working_ns);
	loaders_queue(rec, next);
}

/*
 * After a read error, all that the job has made of the file is suspect, so it
 * starts again. Returns false once that has failed too often; the object is then
 * released in a while, and gets another chance with its next sample.
 */
static bool try_again(struct recorder *rec, struct job *job,
		      const offsets_t *sites)
{
	struct job *tables = &job->known->jobs[JOB_TABLES];

	{
		UNLOCKED(rec);

		job_free_state(job);
	}
	if (++job->read_errors >= MAX_TRIES) {
		job->known->retry_ns = clock_monotonic_ns() + RETRY_NS;
		return false;
	}
	vec_append(&tables->sites, sites->items, sites->count);
	pass_on(rec, job, tables);
	return true;
}

static bool describe_sites(struct recorder *rec, struct job *job,
			   const offsets_t *sites)
{
	struct dso *known = job->known;
	struct job *names = &known->jobs[JOB_NAMES];
	AUTO_FREE struct address_info *facts =
		xcalloc(sites->count, sizeof(*facts));
	int fd = elf_file_fd(job->elf);

	{
		UNLOCKED(rec);

		for (size_t i = 0; i < sites->count; i++)
			unwind_tables_address_info(
				known->tables, sites->items[i] - known->lead,
				&facts[i]);
		if (job_met_read_error(job) ||
		    job_file_has_changed(rec, known->id, fd))
			return false;
	}
	for (size_t i = 0; i < sites->count; i++) {
		struct site *site = map_get(&known->sites, sites->items[i]);

		site->facts = facts[i];
	}
	vec_append(&names->sites, sites->items, sites->count);
	if (known->passed_fd < 0 && fd >= 0)
		known->passed_fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	pass_on(rec, job, names);
	return true;
}

static void run_tables(struct recorder *rec, struct job *job,
		       const offsets_t *sites)
{
	bool expired = false;

	if (job->known->failed)
		return;
	if (job_open(rec, job, &expired) && start_tables(rec, job) &&
	    load_chunks(rec, job) &&
	    (!sites->count || describe_sites(rec, job, sites)) &&
	    !job_met_read_error(job))
		job->read_errors = 0;
	else if (!job_met_read_error(job) || !try_again(rec, job, sites))
		give_up(rec, job->known, expired);
}

static bool same_text(const struct map_slot *slot, const void *text)
{
	return !strcmp(slot->pointer, text);
}

static const char *keep_text(struct map *strings, const char *text)
{
	struct map_slot *slot;
	uint64_t hash;

	if (!text)
		return NULL;
	hash = hash_bytes(text, strlen(text), 0);
	slot = map_find(strings, hash, same_text, text);
	if (!slot) {
		slot = map_add(strings, hash);
		slot->pointer = xstrdup(text);
	}
	return slot->pointer;
}

static void find_names(struct dso *known, uint64_t offset, struct site *site)
{
	const struct source_frame *frames;

	site->nr_frames = (uint32_t)symbolizer_find(
		known->symbols, offset - known->lead, &frames);
	if (!site->nr_frames)
		return;
	site->frames = xmemdup(frames, site->nr_frames * sizeof(*frames));
	for (uint32_t i = 0; i < site->nr_frames; i++) {
		struct source_frame *frame = &site->frames[i];

		frame->name = keep_text(&known->strings, frame->name);
		frame->system_name =
			keep_text(&known->strings, frame->system_name);
		frame->file = keep_text(&known->strings, frame->file);
	}
}

/* Fills in @found, and @identity if naming the rest later will need it. */
static bool read_names(struct recorder *rec, struct job *job, int fd,
		       const offsets_t *sites, struct site *found,
		       char *identity)
{
	struct dso *known = job->known;
	bool all_named = true;
	UNLOCKED(rec);

	if (!job_attach(rec, job, fd))
		return false;
	if (!known->symbols && !rec->opts.no_symbols)
		error_free(symbolizer_new(job->elf, &known->user,
					  &rec->opts.symbols, &known->symbols));
	for (size_t i = 0; i < sites->count; i++) {
		if (known->symbols)
			find_names(known, sites->items[i], &found[i]);
		all_named &= found[i].nr_frames > 0;
	}
	if (!all_named && !known->has_identity) {
		build_id_compute(job->elf, identity);
		known->has_identity = !job_met_read_error(job);
	}
	return !job_met_read_error(job) &&
	       !job_file_has_changed(rec, known->id, elf_file_fd(job->elf));
}

static void run_names(struct recorder *rec, struct job *job,
		      const offsets_t *sites)
{
	struct dso *known = job->known;
	AUTO_FREE struct site *found = xcalloc(sites->count, sizeof(*found));
	char identity[BUILD_ID_SIZE] = "";
	bool valid = read_names(rec, job, take_fd(&known->passed_fd), sites,
				found, identity);

	for (size_t i = 0; i < sites->count; i++) {
		struct site *site = map_get(&known->sites, sites->items[i]);

		if (valid) {
			site->nr_frames = found[i].nr_frames;
			site->frames = found[i].frames;
		} else {
			free(found[i].frames);
		}
	}
	if (valid && *identity)
		memcpy(known->build_id, identity, sizeof(identity));
	if (job_met_read_error(job))
		try_again(rec, job, sites);
	else
		job->read_errors = 0;
}

void job_free_state(struct job *job)
{
	struct dso *known = job->known;

	if (job->kind == JOB_TABLES)
		unwind_tables_free(TAKE(known->tables));
	else
		symbolizer_free(TAKE(known->symbols));
	elf_file_free(TAKE(job->elf));
}

static void rest(struct recorder *rec, struct job *job)
{
	struct dso *known = job->known;
	bool for_good = known->released || known->failed ||
			(job->kind == JOB_NAMES && !rec->opts.symbols.dwarf &&
			 rec->symbol_bytes > rec->limits.symbol_bytes);
	UNLOCKED(rec);

	if (for_good)
		job_free_state(job);
	else if (job->kind == JOB_TABLES && known->tables)
		unwind_tables_trim(known->tables);
	else if (job->kind == JOB_NAMES && known->symbols)
		symbolizer_trim(known->symbols);
	if (job->elf && known->kind != EHPROF_DSO_VDSO)
		elf_file_detach(job->elf);
}

void job_run(struct recorder *rec, struct job *job)
{
	struct dso *known = job->known;
	AUTO_VEC offsets_t sites = job->sites;

	memset(&job->sites, 0, sizeof(job->sites));
	job->working_ns = job->asked_ns;
	job->asked_ns = 0;
	job->errors_before = elf_file_read_errors();
	job->open_failed = false;
	if (!job->working_ns)
		rest(rec, job);
	else if (job->kind == JOB_TABLES)
		run_tables(rec, job, &sites);
	else
		run_names(rec, job, &sites);

	job->has_state = job->elf;
	job->has_file = job->working_ns && job->elf;
	job->working_ns = 0;
	if (job->kind == JOB_NAMES) {
		rec->symbol_bytes -= known->symbol_bytes;
		known->symbol_bytes =
			known->symbols ? symbolizer_footprint(known->symbols) :
					 0;
		rec->symbol_bytes += known->symbol_bytes;
	}
}
