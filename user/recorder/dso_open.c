// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens the file of an object for a job, and finds where its code lies. */
#include "recorder/dso_open.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf/embedded.h"
#include "elf/upx.h"
#include "util/open_in_root.h"
#include "util/free_memory.h"
#include "util/text.h"

#define MAX_IMAGE_BYTES (512u << 10)
/* For all unpacked programs together. */
#define MAX_UNPACKED_BYTES (512u << 20)

bool job_met_read_error(const struct job *job)
{
	return job->open_failed || elf_file_read_errors() != job->errors_before;
}

bool job_file_has_changed(const struct recorder *rec, uint32_t id, int fd)
{
	struct ehprof_buffer request = { .id = id, .size = (uint32_t)fd };

	return fd >= 0 && ioctl(rec->device, EHPROF_IOC_VERIFY, &request) &&
	       errno == ESTALE;
}

/* Once the module's reference has expired, the path may still lead there. */
static int open_file(const struct recorder *rec, const struct dso *known)
{
	struct ehprof_buffer request = { .id = known->id };
	AUTO_BUF struct buf resolved = { 0 };
	AUTO_CLOSE int fd =
		ioctl(rec->device, EHPROF_IOC_OPEN, (unsigned long)known->id);
	struct stat status;

	if (fd >= 0 || errno != EAGAIN)
		return take_fd(&fd);
	fd = open_in_root("/", known->path, &status, &resolved);
	request.size = (uint32_t)fd;
	if (fd >= 0 && !ioctl(rec->device, EHPROF_IOC_VERIFY, &request))
		return take_fd(&fd);
	errno = EAGAIN;
	return -1;
}

static bool read_image(const struct recorder *rec, struct job *job)
{
	const struct dso *known = job->known;
	uint32_t room = (uint32_t)MIN(known->size, MAX_IMAGE_BYTES);
	AUTO_FREE void *bytes = xmalloc(room);
	struct ehprof_buffer request = { known->id, room, (uintptr_t)bytes };
	int size = ioctl(rec->device, EHPROF_IOC_READ_VDSO, &request);

	if (size < SELFMAG)
		return false;
	if (memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return succeeded(elf_file_from_code(bytes, (size_t)size,
						    known->isa, "[sigpage]",
						    &job->elf));
	return succeeded(
		elf_file_from_memory(bytes, (size_t)size, "[vdso]", &job->elf));
}

/*
 * A small file can claim any size, and several threads unpack at once, so the
 * memory is booked first. A user gets half of what the other users leave.
 */
static bool book_memory(struct recorder *rec, struct dso *known, size_t size)
{
	uint64_t free_bytes = free_memory_bytes(), own = size, others = 0, all;
	LOCKED(&rec->lock);

	known->unpacked_size = 0;
	map_for_each(slot, &rec->objects) {
		const struct dso *each = slot->pointer;

		*(each->user.uid == known->user.uid ? &own : &others) +=
			each->unpacked_size;
	}
	all = MIN(free_bytes / 2, MAX_UNPACKED_BYTES);
	if (others + 2 * own <= all)
		known->unpacked_size = size;
	return known->unpacked_size;
}

/* Takes @fd. */
static bool unpack(struct recorder *rec, struct dso *known, int fd)
{
	const struct elf_file_info *info;
	struct elf_file *stub = NULL;
	size_t size = 0;

	if (!succeeded(elf_file_from_fd(fd, known->size, known->path, &stub)))
		return false;
	info = elf_file_info(stub);
	for (size_t i = 0; i < info->nr_segments; i++) {
		const struct elf_segment *segment = &info->segments[i];

		if (segment->type == PT_LOAD && segment->flags & PF_X)
			known->stub_end = segment->address + segment->file_size;
	}
	if (book_memory(rec, known, upx_unpacked_size(stub)))
		known->unpacked = upx_unpack(stub, known->unpacked_size, &size);
	if (size != known->unpacked_size ||
	    job_file_has_changed(rec, known->id, fd))
		free(TAKE(known->unpacked));
	if (!known->unpacked)
		book_memory(rec, known, 0);
	elf_file_free(stub);
	return known->unpacked;
}

bool job_attach(struct recorder *rec, struct job *job, int fd)
{
	struct dso *known = job->known;

	if (known->kind == EHPROF_DSO_VDSO)
		return job->elf || read_image(rec, job);
	if (job->elf && elf_file_is_attached(job->elf)) {
		close_at(&fd);
		return true;
	}
	if (known->kind == EHPROF_DSO_PACKED)
		return (known->unpacked ||
			(fd >= 0 && unpack(rec, known, fd))) &&
		       succeeded(elf_file_from_lent_memory(
			       known->unpacked, known->unpacked_size,
			       known->path, &job->elf));
	if (fd < 0)
		return false;
	if (job->elf) {
		elf_file_attach(job->elf, fd);
		return true;
	}
	if (known->kind == EHPROF_DSO_FILE && !known->has_headers)
		known->elf_start = embedded_elf_start(fd, known->size,
						      known->mapped_offset);
	return succeeded(elf_file_from_part(fd, known->elf_start, known->size,
					    known->path, &job->elf));
}

static void publish_layout(struct dso *known, const struct elf_file_info *info)
{
	known->is_program = info->type == ET_EXEC;
	for (size_t i = 0; i < info->nr_segments; i++) {
		const struct elf_segment *segment = &info->segments[i];

		if (segment->type == PT_INTERP &&
		    !strstr(text_basename(known->path), ".so"))
			known->is_program = true;
		if (segment->type == PT_LOAD && segment->flags & PF_X)
			vec_push(&known->segments, *segment);
	}
	if (known->kind == EHPROF_DSO_VDSO) {
		free(known->path);
		known->path = xstrdup(info->path);
	}
	memcpy(known->build_id, info->build_id, sizeof(known->build_id));
}

static uint64_t load_bias(const struct elf_segment *segment)
{
	return segment->address - segment->file_offset;
}

/* The segment that the mapping above a library's moved text belongs to, or NULL. */
static const struct elf_segment *segment_above(const struct dso *known,
					       const struct elf_file_info *info)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;
	bool past_code = false;

	for (size_t i = 0; i < info->nr_segments; i++) {
		const struct elf_segment *segment = &info->segments[i];
		bool is_code = segment->flags & PF_X;

		if (segment->type != PT_LOAD)
			continue;
		/* The loader maps a gap between segments as more of the first. */
		if (known->protection == PROT_NONE)
			return segment;
		past_code |= is_code;
		if (past_code && is_code == !!(known->protection & PROT_EXEC) &&
		    known->mapped_offset >=
			    (segment->file_offset & ~page_mask) &&
		    known->mapped_offset <
			    segment->file_offset + segment->file_size)
			return segment;
	}
	return NULL;
}

/*
 * Sets what separates a frame's offset from the file's. Code that is not mapped from
 * its file is measured from one point, so all of it must keep its distance.
 */
static bool place_code(struct dso *known, const struct elf_file_info *info)
{
	const struct elf_segment *code = known->segments.items, *anchor;
	uint64_t end = 0;

	if (known->kind == EHPROF_DSO_FILE || known->kind == EHPROF_DSO_VDSO) {
		known->lead = known->elf_start;
		return true;
	}
	if (!known->segments.count)
		return false;
	vec_for_each(segment, &known->segments) {
		if (load_bias(segment) != load_bias(code))
			return false;
		end = MAX(end, segment->file_offset + segment->file_size);
	}
	if (known->kind == EHPROF_DSO_MOVED_TEXT) {
		known->lead = known->size - end;
	} else if (known->kind == EHPROF_DSO_PACKED) {
		known->lead = load_bias(code) - known->stub_end +
			      EHPROF_ANCHOR_OFFSET;
	} else {
		anchor = segment_above(known, info);
		if (!anchor)
			return false;
		known->lead = EHPROF_ANCHOR_OFFSET - known->mapped_offset -
			      load_bias(anchor) + load_bias(code);
	}
	return !(known->lead >> EHPROF_FRAME_OFFSET_BITS);
}

static bool read_headers(struct recorder *rec, struct job *job)
{
	struct dso *known = job->known;
	struct needed needed = { 0 };

	if (known->has_headers)
		return true;
	{
		UNLOCKED(rec);

		needed_read(job->elf, &needed);
	}
	if (job_met_read_error(job)) {
		vec_free(&needed.names);
		return false;
	}
	known->needed = needed;
	publish_layout(known, elf_file_info(job->elf));
	known->has_headers = true;
	rec->nr_headers_read++;
	recorder_wake(rec);
	return place_code(known, elf_file_info(job->elf));
}

bool job_open(struct recorder *rec, struct job *job, bool *expired)
{
	struct dso *known = job->known;
	bool opened;
	int fd = -1;

	if (known->kind != EHPROF_DSO_VDSO && !known->unpacked &&
	    !job->has_file) {
		job->opening = true;
		UNLOCKED(rec);

		fd = open_file(rec, known);
		*expired = fd < 0 && (errno == EAGAIN || errno == EMFILE ||
				      errno == ENOMEM);
		/* Waiting mends neither a file that has changed nor a refusal. */
		job->open_failed = fd < 0 && !*expired && errno != ESTALE &&
				   errno != EACCES && errno != ENOENT;
	}
	{
		UNLOCKED(rec);

		opened = job_attach(rec, job, fd);
	}
	job->opening = false;
	return opened && read_headers(rec, job);
}
