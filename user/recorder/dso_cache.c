// SPDX-License-Identifier: GPL-2.0-or-later
/* The reader's table of objects, and how long each is kept. */
#include <sys/ioctl.h>

#include "recorder/recorder_internal.h"
#include "util/text.h"

/* Short of the module's limits, so that it always has a slot to spare. */
#define MAX_REGISTERED (EHPROF_MAX_DSOS * 3 / 4)
#define MAX_PER_USER (EHPROF_MAX_DSOS * 3 / 8)

#define FILE_IDLE_NS NS_PER_SECOND
#define UPLOAD_PAUSE_NS (100 * NS_PER_MS)
#define UNUSED_NS (120 * NS_PER_SECOND)

static size_t chunk_bytes(const struct unwind_table *chunk)
{
	return chunk->size + chunk->nr_entries * sizeof(*chunk->index);
}

static void free_chunks(struct recorder *rec, struct dso *known)
{
	vec_for_each(kept, &known->chunks) {
		rec->chunk_bytes -= chunk_bytes(kept->chunk);
		free(kept->chunk);
	}
	vec_free(&known->chunks);
}

void dso_cache_release(struct recorder *rec, struct dso *known)
{
	if (known->released)
		return;
	known->released = true;
	rec->nr_registered--;
	ioctl(rec->device, EHPROF_IOC_RELEASE, (unsigned long)known->id);
}

/* A user with too many objects loses one of their own. */
static void make_room(struct recorder *rec, uint32_t uid)
{
	struct dso *oldest = NULL, *oldest_own = NULL;
	size_t own = 0;

	if (rec->nr_registered < MAX_PER_USER)
		return;
	vec_for_each(each, &rec->registered) {
		struct dso *known = *each;

		if (known->released)
			continue;
		if (!oldest || known->used_ns < oldest->used_ns)
			oldest = known;
		if (known->user.uid != uid)
			continue;
		own++;
		if (!oldest_own || known->used_ns < oldest_own->used_ns)
			oldest_own = known;
	}
	if (uid && own >= MAX_PER_USER)
		dso_cache_release(rec, oldest_own);
	else if (oldest && rec->nr_registered >= MAX_REGISTERED)
		dso_cache_release(rec, oldest);
}

static char *path_of(struct ehprof_dso_info *info)
{
	static const char deleted[] = " (deleted)";

	info->path[sizeof(info->path) - 1] = '\0';
	if (info->kind == EHPROF_DSO_VDSO)
		return xstrdup("[vdso]");
	if (text_ends_with(info->path, deleted))
		info->path[strlen(info->path) - strlen(deleted)] = '\0';
	return xstrdup(*info->path ? info->path : "unknown");
}

static struct dso *add(struct recorder *rec, uint32_t id)
{
	struct dso *known = xcalloc(1, sizeof(*known));
	struct ehprof_dso_info info = { .id = id };

	known->released = ioctl(rec->device, EHPROF_IOC_DESCRIBE, &info);
	known->failed = known->released;
	known->id = id;
	known->kind = info.kind;
	known->isa = info.isa;
	known->user.uid = info.uid;
	known->user.gid = info.gid;
	known->device = info.device;
	known->user.pid = (pid_t)info.pid;
	known->size = info.size;
	known->mapped_offset = info.offset;
	known->protection = info.protection;
	known->has_path = *info.path;
	known->path = path_of(&info);
	known->passed_fd = -1;
	for (int kind = 0; kind < NR_JOB_KINDS; kind++) {
		known->jobs[kind].known = known;
		known->jobs[kind].kind = kind;
	}
	if (!known->released) {
		make_room(rec, known->user.uid);
		rec->nr_registered++;
		vec_push(&rec->registered, known);
	}
	map_put(&rec->objects, id, known);
	return known;
}

struct dso *dso_cache_get(struct recorder *rec, uint32_t id)
{
	struct dso *known = map_get(&rec->objects, id);

	if (!known)
		known = add(rec, id);
	known->used_ns = rec->now_ns;
	return known;
}

static void ask(struct recorder *rec, struct job *job)
{
	if (!job->asked_ns)
		job->asked_ns = rec->now_ns;
	loaders_queue(rec, job);
}

void dso_cache_note_frame(struct recorder *rec, uint64_t frame)
{
	struct dso *known = dso_cache_get(rec, EHPROF_FRAME_ID(frame));
	uint64_t offset = EHPROF_FRAME_OFFSET(frame);
	struct site *site = map_get(&known->sites, offset);

	if (site)
		site->used_ns = rec->now_ns;
	if (site || known->failed)
		return;
	site = xcalloc(1, sizeof(*site));
	site->used_ns = rec->now_ns;
	map_put(&known->sites, offset, site);
	rec->nr_sites += !known->released;
	known->nr_counted_sites += !known->released;
	vec_push(&known->jobs[JOB_TABLES].sites, offset);
	ask(rec, &known->jobs[JOB_TABLES]);
}

struct kept_chunk *dso_cache_find_chunk(struct dso *known, uint64_t offset)
{
	offset -= known->lead;
	vec_for_each(kept, &known->chunks)
		if (offset >= kept->chunk->start && offset < kept->chunk->end)
			return kept;
	return NULL;
}

void dso_cache_want_headers(struct recorder *rec, struct dso *known)
{
	ask(rec, &known->jobs[JOB_TABLES]);
}

void dso_cache_want_chunk(struct recorder *rec, struct dso *known,
			  uint64_t offset)
{
	const struct kept_chunk *kept = dso_cache_find_chunk(known, offset);

	/* Samples from before an upload keep arriving for a moment. */
	if (known->failed ||
	    (kept && rec->now_ns < kept->uploaded_ns + UPLOAD_PAUSE_NS))
		return;
	vec_push(&known->wanted, offset);
	ask(rec, &known->jobs[JOB_TABLES]);
}

void dso_cache_keep_chunk(struct recorder *rec, struct dso *known,
			  struct unwind_table *chunk)
{
	struct kept_chunk fresh = { chunk, clock_monotonic_ns() };

	vec_for_each(kept, &known->chunks) {
		if (kept->chunk->start == chunk->start) {
			kept->uploaded_ns = fresh.uploaded_ns;
			free(chunk);
			return;
		}
	}
	rec->chunk_bytes += chunk_bytes(chunk);
	vec_push(&known->chunks, fresh);
}

static void free_site(struct site *site)
{
	free(site->frames);
	free(site);
}

static void free_object(struct recorder *rec, struct dso *known)
{
	for (int kind = 0; kind < NR_JOB_KINDS; kind++) {
		job_free_state(&known->jobs[kind]);
		vec_free(&known->jobs[kind].sites);
	}
	map_for_each(slot, &known->sites)
		free_site(slot->pointer);
	map_for_each(slot, &known->strings)
		free(slot->pointer);
	free_chunks(rec, known);
	map_free(&known->sites);
	map_free(&known->strings);
	vec_free(&known->wanted);
	vec_free(&known->segments);
	vec_free(&known->needed.names);
	close_at(&known->passed_fd);
	free(known->unpacked);
	free(known->path);
	free(known);
}

/* Returns true if neither job has anything left to do or to free. */
static bool tidy_jobs(struct recorder *rec, struct dso *known)
{
	/* A waiting spill may have frames here, and the file may be deleted. */
	bool needed = !known->released &&
		      known->used_ns >= spills_oldest_ns(rec->spills);
	bool done = true;

	for (int kind = 0; kind < NR_JOB_KINDS; kind++) {
		struct job *job = &known->jobs[kind];

		/* A job with no work closes its file. */
		if (!job->running && !needed &&
		    (job->has_file || (job->has_state && known->released)) &&
		    rec->now_ns > job->changed_ns + FILE_IDLE_NS)
			loaders_queue(rec, job);
		done &= !job->queued && !job->running && !job->has_state;
	}
	return done;
}

/* Releasing an object is how it is forgotten. A later sample starts it afresh. */
static void age_registered(struct recorder *rec, uint64_t horizon_ns)
{
	size_t kept = 0;

	vec_for_each(each, &rec->registered) {
		struct dso *known = *each;

		if ((known->used_ns < horizon_ns &&
		     known->used_ns + UNUSED_NS < rec->now_ns) ||
		    (known->retry_ns && known->retry_ns < rec->now_ns))
			dso_cache_release(rec, known);
		if (known->released)
			rec->nr_sites -= known->nr_counted_sites;
		else
			rec->registered.items[kept++] = known;
	}
	rec->registered.count = kept;
}

struct unused_site {
	uint64_t used_ns, offset;
	struct dso *known;
};

static int least_recent_first(const void *a, const void *b)
{
	return COMPARE(((const struct unused_site *)a)->used_ns,
		       ((const struct unused_site *)b)->used_ns);
}

/*
 * Forgets the addresses that have gone unsampled longest. One that no window holds
 * is in no job either, unless that job is older than the windows.
 */
static void prune_sites(struct recorder *rec, uint64_t horizon_ns)
{
	AUTO_VEC VEC(struct unused_site) unused = { 0 };

	if (rec->nr_sites <= rec->limits.addresses ||
	    horizon_ns == rec->sites_pruned_for_ns)
		return;
	rec->sites_pruned_for_ns = horizon_ns;
	vec_for_each(each, &rec->registered) {
		uint64_t before_ns = horizon_ns;

		for (int kind = 0; kind < NR_JOB_KINDS; kind++) {
			const struct job *job = &(*each)->jobs[kind];

			before_ns = MIN(before_ns, job->asked_ns ?: UINT64_MAX);
			before_ns =
				MIN(before_ns, job->working_ns ?: UINT64_MAX);
		}
		map_for_each(slot, &(*each)->sites) {
			const struct site *site = slot->pointer;

			if (site->used_ns < before_ns)
				vec_push(&unused,
					 { site->used_ns, slot->key, *each });
		}
	}
	vec_sort(&unused, least_recent_first);
	vec_for_each(site, &unused) {
		if (rec->nr_sites <= rec->limits.addresses / 4 * 3)
			break;
		free_site(map_get(&site->known->sites, site->offset));
		map_remove(&site->known->sites, site->offset);
		site->known->nr_counted_sites--;
		rec->nr_sites--;
	}
}

static bool is_listed(const struct recorder *rec, const struct dso *known)
{
	vec_for_each(each, &rec->registered)
		if (*each == known)
			return true;
	return false;
}

void dso_cache_sweep(struct recorder *rec, uint64_t horizon_ns)
{
	bool spills_wait = spills_oldest_ns(rec->spills) != UINT64_MAX;
	size_t budget = rec->limits.table_bytes * (spills_wait ? 4 : 1);
	AUTO_VEC VEC(struct dso *) gone = { 0 };

	age_registered(rec, horizon_ns);
	prune_sites(rec, horizon_ns);
	map_for_each(slot, &rec->objects) {
		struct dso *known = slot->pointer;
		bool done = tidy_jobs(rec, known);

		if (rec->chunk_bytes > budget || (done && known->released))
			free_chunks(rec, known);
		if (done && known->released && known->used_ns < horizon_ns &&
		    !is_listed(rec, known))
			vec_push(&gone, known);
	}
	vec_for_each(each, &gone) {
		runtimes_forget_dso(rec->runtimes, (*each)->id);
		map_remove(&rec->objects, (*each)->id);
		free_object(rec, *each);
	}
	/* The ids may be used again. */
	if (gone.count)
		spills_forget_rules(rec->spills);
}

void dso_cache_free_all(struct recorder *rec)
{
	map_for_each(slot, &rec->objects)
		free_object(rec, slot->pointer);
	map_free(&rec->objects);
	vec_free(&rec->registered);
}
