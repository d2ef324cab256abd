// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Builds the unwind tables of one DSO, and symbolizes its addresses. Results count
 * only once the backend confirms that the file did not change meanwhile.
 */
#include "recorder/dso_jobs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "recorder/walked_dsos.h"
#include "util/clock.h"

/* Between this many addresses, the tables that are wanted go first. */
#define ADDRESSES_AT_ONCE 256
#define SETTLED_SECONDS 600
#define MAX_TRIES 3
#define RETRY_NS (3 * NS_PER_SECOND)

struct dso_jobs *dso_jobs_get(struct job_context *context,
			      struct dso_cache *cache, struct dso *dso)
{
	if (!dso->jobs) {
		dso->jobs = xcalloc(1, sizeof(*dso->jobs));
		dso->jobs->context = context;
		dso->jobs->tables.reader = dso->jobs->names.reader =
			(struct dso_reader){ cache, dso };
		dso->jobs->passed_fd = -1;
	}
	return dso->jobs;
}

/* Frees all that the job's thread keeps. Needs no lock. */
static void free_state(struct dso_jobs *jobs, struct job *job)
{
	if (job == &jobs->tables)
		unwind_tables_free(TAKE(jobs->unwind_tables));
	else
		symbolizer_free(TAKE(jobs->symbols));
	elf_file_free(TAKE(job->reader.elf));
}

void dso_jobs_free(struct dso_jobs *jobs)
{
	if (!jobs)
		return;
	free_state(jobs, &jobs->tables);
	free_state(jobs, &jobs->names);
	vec_free(&jobs->tables.offsets);
	vec_free(&jobs->names.offsets);
	vec_free(&jobs->wanted);
	close_at(&jobs->passed_fd);
	free(jobs);
}

void dso_jobs_ask(struct job *job, uint64_t asked_ns)
{
	job->asked_ns = MIN(job->asked_ns ?: UINT64_MAX, asked_ns);
	work_pool_queue(job->reader.dso->jobs->context->pool, &job->work);
}

/*
 * A file that was written lately may be written again, and a container's debug files
 * go with its last process.
 */
static bool is_settled(const struct dso_reader *reader)
{
	struct link_rights rights;
	struct stat status;

	if (fstat(elf_file_fd(reader->elf), &status) ||
	    status.st_mtime > time(NULL) - SETTLED_SECONDS)
		return false;
	link_rights_init(&rights, &reader->dso->user, reader->elf);
	return rights.is_on_host;
}

static bool start_tables(struct dso_jobs *jobs, struct dso_reader *reader)
{
	struct unwind_tables_options opts = {
		.no_derive = jobs->context->opts->no_derive
	};
	struct backend *backend = reader->cache->backend;
	struct ehprof_interp_layout layout;

	if (jobs->unwind_tables)
		return true;
	UNLOCKED(reader->cache->lock);

	if (!succeeded(unwind_tables_new(reader->elf, &opts,
					 &jobs->unwind_tables)) ||
	    dso_open_met_error(reader))
		return false;
	if (runtimes_add_dso(jobs->context->runtimes, reader->dso->id,
			     reader->elf, jobs->unwind_tables, &layout) &&
	    backend->ops->attach_interp)
		backend->ops->attach_interp(backend, &layout);
	if (WITH_WALKERS)
		walked_dsos_search(reader->cache, reader->dso, reader->elf,
				   jobs->context->runtimes);
	return true;
}

static void upload(const struct dso_reader *reader,
		   const struct unwind_table *table)
{
	const uint64_t limit = 1ULL << EHPROF_FRAME_OFFSET_BITS;
	struct backend *backend = reader->cache->backend;
	uint64_t bias = reader->dso->offset_bias;
	struct ehprof_upload request = {
		.id = reader->dso->id,
		.nr_entries = table->nr_entries,
		.start = table->start + bias,
		.end = MIN(MIN(table->end, limit) + bias, limit),
		.index_address = (uintptr_t)table->index,
		.bytes_address = (uintptr_t)table->bytes,
		.size = table->size,
	};

	if (!(backend->features & EHPROF_FEATURE_KERNEL_UNWIND))
		return;
	if (WITH_WALKERS)
		walked_dsos_upload(backend, reader->dso, &request);
	else
		backend->ops->upload_table(backend, &request);
}

/* An empty table stops the stack copies. An expired DSO starts afresh instead. */
static void give_up(const struct dso_reader *reader, bool expired)
{
	struct unwind_table nothing = { .end = UINT64_MAX };

	reader->dso->failed = true;
	reader->dso->jobs->wanted.count = 0;
	if (expired) {
		dso_cache_release(reader->cache, reader->dso);
	} else {
		UNLOCKED(reader->cache->lock);

		upload(reader, &nothing);
	}
	dso_cache_announce(reader->cache);
}

static struct unwind_table *copy_of(const struct unwind_table *table)
{
	size_t index_bytes = table->nr_entries * sizeof(*table->index);
	struct unwind_table *copy =
		xmalloc(sizeof(*copy) + index_bytes + table->size);

	*copy = *table;
	copy->index = memcpy(copy + 1, table->index, index_bytes);
	copy->bytes = memcpy((uint8_t *)(copy + 1) + index_bytes, table->bytes,
			     table->size);
	return copy;
}

static bool load_table(const struct dso_reader *reader, uint64_t offset)
{
	struct dso *dso = reader->dso;
	const struct cached_table *kept = dso_cache_find_table(dso, offset);
	AUTO_FREE struct unwind_table *table = NULL;

	if (kept && !kept->is_evicted)
		return true;
	/* A sweep may free the original while the lock is not held. */
	if (kept)
		table = copy_of(kept->table);
	{
		UNLOCKED(reader->cache->lock);

		if (!table && (!succeeded(unwind_tables_build(
				       dso->jobs->unwind_tables,
				       offset - dso->offset_bias, &table)) ||
			       !dso_open_is_intact(reader)))
			return false;
		upload(reader, table);
	}
	dso_cache_keep_table(reader->cache, dso, TAKE(table));
	return true;
}

static bool load_tables(struct dso_jobs *jobs, const struct dso_reader *reader)
{
	AUTO_VEC offsets_t wanted = jobs->wanted;
	size_t done = 0;

	jobs->wanted = (offsets_t){ 0 };
	jobs->is_loading = true;
	while (done < wanted.count && load_table(reader, wanted.items[done]))
		done++;
	jobs->is_loading = false;
	vec_append(&jobs->wanted, wanted.items + done, wanted.count - done);
	return done == wanted.count;
}

/*
 * After a read error, all that the job has made of the file may be wrong, so it
 * starts again. Returns false once that has failed too often; the DSO is then
 * released in a while, and gets another chance with its next sample.
 */
static bool try_again(struct dso_jobs *jobs, struct job *job,
		      const offsets_t *offsets)
{
	{
		UNLOCKED(job->reader.cache->lock);

		free_state(jobs, job);
	}
	if (++job->read_errors >= MAX_TRIES) {
		job->reader.dso->retry_ns = clock_monotonic_ns() + RETRY_NS;
		return false;
	}
	vec_append(&jobs->tables.offsets, offsets->items, offsets->count);
	dso_jobs_ask(&jobs->tables, job->working_ns);
	return true;
}

static bool describe_addresses(struct dso_jobs *jobs,
			       const struct dso_reader *reader,
			       const uint64_t *offsets, size_t count)
{
	AUTO_FREE struct address_info *infos = xcalloc(count, sizeof(*infos));
	struct dso *dso = reader->dso;
	int fd = elf_file_fd(reader->elf);
	const struct recorder_options *opts = jobs->context->opts;
	bool is_first = !jobs->has_described, can_wait = false;

	{
		UNLOCKED(reader->cache->lock);

		if (is_first && opts->symbols.dwarf && !opts->no_symbols)
			can_wait = is_settled(reader);
		for (size_t i = 0; i < count; i++)
			unwind_tables_address_info(
				jobs->unwind_tables,
				offsets[i] - dso->offset_bias, &infos[i]);
		if (!dso_open_is_intact(reader))
			return false;
	}
	for (size_t i = 0; i < count; i++) {
		struct symbolized_address *address =
			map_get(&dso->addresses, offsets[i]);

		address->info = infos[i];
	}
	jobs->has_described = true;
	jobs->names_can_wait |= can_wait;
	vec_append(&jobs->names.offsets, offsets, count);
	if (jobs->passed_fd < 0 && fd >= 0)
		jobs->passed_fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	dso_jobs_ask(&jobs->names, jobs->tables.working_ns);
	return true;
}

/* Leaves in @offsets those that it has not passed on to be named. */
static bool load_and_describe(struct dso_jobs *jobs,
			      const struct dso_reader *reader,
			      offsets_t *offsets)
{
	do {
		size_t count = MIN(offsets->count, ADDRESSES_AT_ONCE);

		if (!load_tables(jobs, reader) ||
		    (count &&
		     !describe_addresses(
			     jobs, reader,
			     offsets->items + offsets->count - count, count)))
			return false;
		offsets->count -= count;
	} while (offsets->count);
	return true;
}

static void run_tables(struct dso_jobs *jobs, offsets_t *offsets)
{
	struct dso_reader *reader = &jobs->tables.reader;
	bool expired = false;

	if (reader->dso->failed)
		return;
	if (dso_open(reader, &expired) && start_tables(jobs, reader) &&
	    load_and_describe(jobs, reader, offsets) &&
	    !dso_open_met_error(reader))
		jobs->tables.read_errors = 0;
	else if (!dso_open_met_error(reader) ||
		 !try_again(jobs, &jobs->tables, offsets))
		give_up(reader, expired);
	if (reader->cache->limits->spares_memory && jobs->unwind_tables) {
		UNLOCKED(reader->cache->lock);

		unwind_tables_trim(jobs->unwind_tables);
	}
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

static void find_names(struct dso *dso, uint64_t offset,
		       struct symbolized_address *out)
{
	const struct source_frame *frames;
	struct symbolizer *symbols = dso->jobs->symbols;

	if (dso->kind == EHPROF_DSO_FILE && offset & DSO_DATA_OFFSET)
		out->nr_frames = symbolizer_find_variable(
			symbols, offset - DSO_DATA_OFFSET - dso->offset_bias,
			&frames);
	else
		out->nr_frames = (uint32_t)symbolizer_find(
			symbols, offset - dso->offset_bias, &frames);
	if (!out->nr_frames)
		return;
	out->frames = xmemdup(frames, out->nr_frames * sizeof(*frames));
	for (uint32_t i = 0; i < out->nr_frames; i++) {
		struct source_frame *frame = &out->frames[i];

		frame->name = keep_text(&dso->strings, frame->name);
		frame->system_name =
			keep_text(&dso->strings, frame->system_name);
		frame->file = keep_text(&dso->strings, frame->file);
	}
}

/* Fills in @found, and @identity if symbolizing the rest later will need it. */
static bool read_names(struct dso_jobs *jobs, const offsets_t *offsets,
		       struct symbolized_address *found, char *identity)
{
	const struct recorder_options *opts = jobs->context->opts;
	struct dso_reader *reader = &jobs->names.reader;
	int fd = take_fd(&jobs->passed_fd);
	bool all_named = true;
	UNLOCKED(reader->cache->lock);

	if (!dso_open_attach(reader, fd))
		return false;
	if (!jobs->symbols && !opts->no_symbols)
		error_free(symbolizer_new(reader->elf, &reader->dso->user,
					  &opts->symbols, &jobs->symbols));
	for (size_t i = 0; i < offsets->count; i++) {
		if (jobs->symbols)
			find_names(reader->dso, offsets->items[i], &found[i]);
		all_named &= found[i].nr_frames > 0;
	}
	if (!all_named && !jobs->has_identity) {
		build_id_compute(reader->elf, identity);
		jobs->has_identity = !dso_open_met_error(reader);
	}
	return dso_open_is_intact(reader);
}

static void run_names(struct dso_jobs *jobs, const offsets_t *offsets)
{
	AUTO_FREE struct symbolized_address *found =
		xcalloc(offsets->count, sizeof(*found));
	char identity[BUILD_ID_SIZE] = "";
	bool valid = read_names(jobs, offsets, found, identity);
	struct dso *dso = jobs->names.reader.dso;

	for (size_t i = 0; i < offsets->count; i++) {
		struct symbolized_address *address =
			map_get(&dso->addresses, offsets->items[i]);

		if (valid) {
			address->nr_frames = found[i].nr_frames;
			address->frames = found[i].frames;
			address->is_named = true;
		} else {
			free(found[i].frames);
		}
	}
	if (valid && *identity)
		memcpy(dso->build_id, identity, sizeof(identity));
	if (dso_open_met_error(&jobs->names.reader))
		try_again(jobs, &jobs->names, offsets);
	else
		jobs->names.read_errors = 0;
}

/* An open file blocks umount, so a job that has no work closes its own. */
static void rest(struct dso_jobs *jobs, struct job *job)
{
	const struct dso_reader *reader = &job->reader;
	bool for_good =
		reader->dso->released || reader->dso->failed ||
		(job == &jobs->names && !jobs->context->opts->symbols.dwarf &&
		 jobs->context->symbol_bytes >
			 reader->cache->limits->symbol_bytes);
	UNLOCKED(reader->cache->lock);

	if (for_good)
		free_state(jobs, job);
	else if (job == &jobs->tables && jobs->unwind_tables)
		unwind_tables_trim(jobs->unwind_tables);
	else if (job == &jobs->names && jobs->symbols)
		symbolizer_trim(jobs->symbols);
	if (reader->elf && reader->dso->kind != EHPROF_DSO_VDSO)
		elf_file_detach(reader->elf);
}

void dso_jobs_run(struct job *job)
{
	struct dso_jobs *jobs = job->reader.dso->jobs;
	AUTO_VEC offsets_t offsets = job->offsets;

	job->offsets = (offsets_t){ 0 };
	job->working_ns = job->asked_ns;
	job->asked_ns = 0;
	job->reader.errors_before = elf_file_read_errors();
	job->reader.open_failed = false;
	if (pthread_getcpuclockid(pthread_self(), &job->clock))
		job->clock = CLOCK_PROCESS_CPUTIME_ID;
	job->clock_at_start_ns = job->working_ns ? clock_read_ns(job->clock) :
						   0;
	if (!job->working_ns)
		rest(jobs, job);
	else if (job == &jobs->tables)
		run_tables(jobs, &offsets);
	else
		run_names(jobs, &offsets);

	job->has_state = job->reader.elf;
	job->reader.has_file = job->working_ns && job->reader.elf;
	job->working_ns = 0;
	if (jobs->context->opts->symbols.dwarf)
		jobs->context->cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (job == &jobs->names) {
		jobs->names_can_wait = false;
		jobs->context->symbol_bytes -= jobs->symbol_bytes;
		jobs->symbol_bytes =
			jobs->symbols ? symbolizer_footprint(jobs->symbols) : 0;
		jobs->context->symbol_bytes += jobs->symbol_bytes;
	}
}
