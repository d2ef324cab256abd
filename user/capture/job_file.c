// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens the file of an object for a job, and finds where its code lies. */
#include "capture/job_file.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "symbols/confined.h"
#include "util/text.h"

#define MAX_IMAGE_BYTES (512u << 10)

bool job_met_read_error(const struct job *job)
{
	return job->open_failed || object_read_errors() != job->errors_before;
}

bool job_file_has_changed(const struct recorder *rec, uint32_t id, int fd)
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

bool job_attach(const struct recorder *rec, struct job *job, int fd)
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

static bool read_headers(struct recorder *rec, struct job *job)
{
	struct known_object *known = job->known;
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
	publish_layout(known, object_info(job->elf));
	known->has_headers = true;
	recorder_wake(rec);
	return place_moved_text(known);
}

bool job_open(struct recorder *rec, struct job *job, bool *expired)
{
	struct known_object *known = job->known;
	bool opened;
	int fd = -1;

	if (known->kind != EHPROF_OBJECT_IMAGE && !job->has_file) {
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
