// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The work on one object: its unwind data, and the names of its sites. Results
 * count only once the module confirms that the file did not change meanwhile.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/core.h"
#include "symbols/confined.h"
#include "util/text.h"

#define MAX_IMAGE_BYTES (512u << 10)
#define FRUGAL_SYMBOL_BYTES (3u << 20)

static void relock(pthread_mutex_t **mutex)
{
	pthread_mutex_lock(*mutex);
}

static pthread_mutex_t *unlock(pthread_mutex_t *mutex)
{
	pthread_mutex_unlock(mutex);
	return mutex;
}

/* Lets go of the recorder's lock until the end of the block. */
#define UNLOCKED(rec)   \
	CLEANUP(relock) \
	__attribute__((unused)) pthread_mutex_t *freed_ = unlock(&(rec)->lock)

static bool succeeded(struct error *err)
{
	error_free(err);
	return !err;
}

static bool has_changed(const struct recorder *rec, uint32_t id, int fd)
{
	struct ehprof_buffer request = { .id = id, .size = (uint32_t)fd };

	return fd >= 0 && ioctl(rec->device, EHPROF_IOC_VERIFY, &request) &&
	       errno == ESTALE;
}

/* Once the module's reference has expired, the path may still lead there. */
static int open_file(const struct recorder *rec,
		     const struct known_object *known)
{
	struct ehprof_buffer request = { .id = known->id };
	AUTO_BUF struct buf resolved = { 0 };
	AUTO_CLOSE int fd =
		ioctl(rec->device, EHPROF_IOC_OPEN, (unsigned long)known->id);
	struct stat status;

	if (fd >= 0 || errno != EAGAIN)
		return take_fd(&fd);
	fd = confined_open("/", known->path, &status, &resolved);
	request.size = (uint32_t)fd;
	if (fd >= 0 && !ioctl(rec->device, EHPROF_IOC_VERIFY, &request))
		return take_fd(&fd);
	errno = EAGAIN;
	return -1;
}

static bool read_image(const struct recorder *rec, struct job *job)
{
	const struct known_object *known = job->known;
	uint32_t room = (uint32_t)MIN(known->size, MAX_IMAGE_BYTES);
	AUTO_FREE void *bytes = xmalloc(room);
	struct ehprof_buffer request = { known->id, room, (uintptr_t)bytes };
	int size = ioctl(rec->device, EHPROF_IOC_READ_IMAGE, &request);

	if (size < SELFMAG)
		return false;
	if (memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return succeeded(object_from_code(bytes, (size_t)size,
						  known->isa, "[sigpage]",
						  &job->elf));
	return succeeded(
		object_from_memory(bytes, (size_t)size, "[vdso]", &job->elf));
}

/* Takes @fd. */
static bool attach(const struct recorder *rec, struct job *job, int fd)
{
	const struct known_object *known = job->known;

	if (known->kind == EHPROF_OBJECT_IMAGE)
		return job->elf || read_image(rec, job);
	if (job->elf && object_is_attached(job->elf)) {
		close_at(&fd);
		return true;
	}
	if (fd < 0)
		return false;
	if (!job->elf)
		return succeeded(object_from_fd(fd, known->size, known->path,
						&job->elf));
	object_attach(job->elf, fd);
	return true;
}

static void publish_layout(struct known_object *known,
			   const struct object_info *info)
{
	known->is_program = info->type == ET_EXEC;
	for (size_t i = 0; i < info->nr_segments; i++) {
		const struct object_segment *segment = &info->segments[i];

		if (segment->type == PT_INTERP &&
		    !strstr(text_basename(known->path), ".so"))
			known->is_program = true;
		if (segment->type == PT_LOAD && segment->flags & PF_X)
			vec_push(&known->segments, *segment);
	}
	if (known->kind == EHPROF_OBJECT_IMAGE) {
		free(known->path);
		known->path = xstrdup(info->path);
	}
	memcpy(known->build_id, info->build_id, sizeof(known->build_id));
}

/* Moved text is placed by its end, so all of it must keep its distance. */
static bool place_moved_text(struct known_object *known)
{
	uint64_t end = 0;

	if (known->kind != EHPROF_OBJECT_MOVED_TEXT)
		return true;
	vec_for_each(segment, &known->segments) {
		const struct object_segment *first = known->segments.items;

		if (segment->address - segment->file_offset !=
		    first->address - first->file_offset)
			return false;
		end = MAX(end, segment->file_offset + segment->file_size);
	}
	if (end > known->size)
		return false;
	known->lead = known->size - end;
	return true;
}

static bool start_tables(struct recorder *rec, struct job *job)
{
	struct tables_options opts = { .no_derive = rec->opts.no_derive };
	struct known_object *known = job->known;
	struct ehprof_script script;

	if (!succeeded(tables_new(job->elf, &opts, &known->tables)))
		return false;
	if (runtimes_add_object(rec->runtimes, known->id, job->elf,
				known->tables, &script))
		ioctl(rec->device, EHPROF_IOC_SCRIPT, &script);
	return true;
}

/* The module refuses what it has already, or has no room for. Samples spill. */
static void upload(const struct recorder *rec, const struct known_object *known,
		   const struct chunk *chunk)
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
static void give_up(struct recorder *rec, struct known_object *known,
		    bool expired)
{
	struct chunk nothing = { .end = UINT64_MAX };

	known->failed = true;
	known->wanted.count = 0;
	if (expired) {
		objects_release(rec, known);
	} else {
		UNLOCKED(rec);

		upload(rec, known, &nothing);
	}
	recorder_wake(rec);
}

static bool open_for_tables(struct recorder *rec, struct job *job)
{
	struct known_object *known = job->known;
	bool first = !known->tables, expired = false, opened;
	int fd = -1;

	if (known->kind != EHPROF_OBJECT_IMAGE && !job->has_file) {
		job->opening = true;
		{
			UNLOCKED(rec);

			fd = open_file(rec, known);
			expired = fd < 0 &&
				  (errno == EAGAIN || errno == EMFILE ||
				   errno == ENOMEM);
		}
	}
	{
		UNLOCKED(rec);

		opened = attach(rec, job, fd);
	}
	job->opening = false;
	if (opened && first) {
		if (!known->segments.count)
			publish_layout(known, object_info(job->elf));
		opened = place_moved_text(known);
		UNLOCKED(rec);

		opened = opened && start_tables(rec, job);
	}
	if (!opened)
		give_up(rec, known, expired);
	return opened;
}

static bool load_chunk(struct recorder *rec, struct job *job, uint64_t offset)
{
	struct known_object *known = job->known;
	AUTO_FREE struct chunk *chunk = NULL;

	{
		UNLOCKED(rec);

		if (!succeeded(tables_chunk(known->tables, offset - known->lead,
					    &chunk)) ||
		    has_changed(rec, known->id, object_fd(job->elf)))
			return false;
		upload(rec, known, chunk);
	}
	objects_keep_chunk(rec, known, TAKE(chunk));
	recorder_wake(rec);
	return true;
}

static bool load_chunks(struct recorder *rec, struct job *job)
{
	struct known_object *known = job->known;
	AUTO_VEC offsets_t wanted = known->wanted;

	memset(&known->wanted, 0, sizeof(known->wanted));
	vec_for_each(offset, &wanted) {
		const struct kept_chunk *kept =
			objects_find_chunk(known, *offset);

		if ((!kept || kept->uploaded_ns < job->working_ns) &&
		    !load_chunk(rec, job, *offset))
			return false;
	}
	return true;
}

static bool describe_sites(struct recorder *rec, struct job *job,
			   const offsets_t *sites)
{
	struct known_object *known = job->known;
	struct job *names = &known->jobs[JOB_NAMES];
	AUTO_FREE struct code_facts *facts =
		xcalloc(sites->count, sizeof(*facts));
	int fd = object_fd(job->elf);

	{
		UNLOCKED(rec);

		for (size_t i = 0; i < sites->count; i++)
			tables_facts(known->tables,
				     sites->items[i] - known->lead, &facts[i]);
		if (has_changed(rec, known->id, fd))
			return false;
	}
	for (size_t i = 0; i < sites->count; i++) {
		struct site *site = map_get(&known->sites, sites->items[i]);

		site->facts = facts[i];
	}
	vec_append(&names->sites, sites->items, sites->count);
	if (known->passed_fd < 0 && fd >= 0)
		known->passed_fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	if (!names->asked_ns)
		names->asked_ns = job->working_ns;
	loaders_queue(rec, names);
	return true;
}

static void run_tables(struct recorder *rec, struct job *job,
		       const offsets_t *sites)
{
	if (job->known->failed || !open_for_tables(rec, job))
		return;
	if (!load_chunks(rec, job) ||
	    (sites->count && !describe_sites(rec, job, sites)))
		give_up(rec, job->known, false);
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

static void find_names(struct known_object *known, uint64_t offset,
		       struct site *site)
{
	const struct source_frame *frames;

	site->nr_frames = (uint32_t)symbols_find(known->symbols,
						 offset - known->lead, &frames);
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
	struct known_object *known = job->known;
	bool all_named = true;
	UNLOCKED(rec);

	if (!attach(rec, job, fd))
		return false;
	if (!known->symbols && !rec->opts.no_symbols)
		error_free(symbols_new(job->elf, &known->user,
				       &rec->opts.symbols, &known->symbols));
	for (size_t i = 0; i < sites->count; i++) {
		if (known->symbols)
			find_names(known, sites->items[i], &found[i]);
		all_named &= found[i].nr_frames > 0;
	}
	if (!all_named && !known->has_identity) {
		symbols_identity(job->elf, identity);
		known->has_identity = true;
	}
	return !has_changed(rec, known->id, object_fd(job->elf));
}

static void run_names(struct recorder *rec, struct job *job,
		      const offsets_t *sites)
{
	struct known_object *known = job->known;
	AUTO_FREE struct site *found = xcalloc(sites->count, sizeof(*found));
	char identity[SYMBOLS_IDENTITY_SIZE] = "";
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
}

void job_free_state(struct job *job)
{
	struct known_object *known = job->known;

	if (job->kind == JOB_TABLES)
		tables_free(TAKE(known->tables));
	else
		symbols_free(TAKE(known->symbols));
	object_free(TAKE(job->elf));
}

static void rest(struct recorder *rec, struct job *job)
{
	struct known_object *known = job->known;
	bool for_good = known->released || known->failed ||
			(job->kind == JOB_NAMES && rec->opts.frugal &&
			 !rec->opts.symbols.dwarf &&
			 rec->symbol_bytes > FRUGAL_SYMBOL_BYTES);
	UNLOCKED(rec);

	if (for_good)
		job_free_state(job);
	else if (job->kind == JOB_TABLES && known->tables)
		tables_trim(known->tables);
	else if (job->kind == JOB_NAMES && known->symbols)
		symbols_trim(known->symbols);
	if (job->elf && known->kind != EHPROF_OBJECT_IMAGE)
		object_detach(job->elf);
}

void job_run(struct recorder *rec, struct job *job)
{
	struct known_object *known = job->known;
	AUTO_VEC offsets_t sites = job->sites;

	memset(&job->sites, 0, sizeof(job->sites));
	job->working_ns = job->asked_ns;
	job->asked_ns = 0;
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
			known->symbols ? symbols_footprint(known->symbols) : 0;
		rec->symbol_bytes += known->symbol_bytes;
	}
}
