// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens the file of a DSO, and finds where its code lies. */
#include "recorder/dso_open.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "elf/embedded.h"
#include "elf/upx.h"
#include "util/free_memory.h"
#include "util/text.h"

#define MAX_VDSO_BYTES (512u << 10)
/* For all unpacked programs together. */
#define MAX_UNPACKED_BYTES (512u << 20)

bool dso_open_met_error(const struct dso_reader *reader)
{
	return reader->open_failed ||
	       elf_file_read_errors() != reader->errors_before;
}

static bool has_changed(const struct dso_reader *reader, int fd)
{
	struct backend *backend = reader->cache->backend;

	return fd >= 0 &&
	       backend->ops->verify_dso(backend, reader->dso->id, fd) &&
	       errno == ESTALE;
}

bool dso_open_is_intact(const struct dso_reader *reader)
{
	return !dso_open_met_error(reader) &&
	       !has_changed(reader, elf_file_fd(reader->elf));
}

/* Once the module's reference has expired, the path may still lead there. */
static int open_file(struct backend *backend, const struct dso *dso)
{
	AUTO_BUF struct buf resolved = { 0 };
	AUTO_CLOSE int fd = backend->ops->open_dso(backend, dso->id);
	struct stat status;

	if (fd >= 0 || errno != EAGAIN)
		return take_fd(&fd);
	fd = open_in_root("/", dso->path, &status, &resolved);
	if (fd >= 0 && !backend->ops->verify_dso(backend, dso->id, fd))
		return take_fd(&fd);
	errno = EAGAIN;
	return -1;
}

static bool read_vdso(struct dso_reader *reader)
{
	const struct dso *dso = reader->dso;
	uint32_t room = (uint32_t)MIN(dso->size, MAX_VDSO_BYTES);
	AUTO_FREE void *bytes = xmalloc(room);
	struct backend *backend = reader->cache->backend;
	int size = backend->ops->read_vdso(backend, dso->id, bytes, room);

	if (size < SELFMAG)
		return false;
	if (memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return succeeded(elf_file_from_code(bytes, (size_t)size,
						    dso->isa, "[sigpage]",
						    &reader->elf));
	return succeeded(elf_file_from_memory(bytes, (size_t)size, "[vdso]",
					      &reader->elf));
}

/*
 * A small file can claim any size, and several threads unpack at once, so the
 * memory is booked first. A user gets half of what the other users leave.
 */
static bool book_memory(struct dso_cache *cache, struct dso *dso, size_t size)
{
	uint64_t free_bytes = free_memory_bytes(), own = size, others = 0, all;
	LOCKED(cache->lock);

	dso->unpacked_size = 0;
	map_for_each(slot, &cache->by_id) {
		const struct dso *each = slot->pointer;

		*(each->user.uid == dso->user.uid ? &own : &others) +=
			each->unpacked_size;
	}
	all = MIN(free_bytes / 2, MAX_UNPACKED_BYTES);
	if (others + 2 * own <= all)
		dso->unpacked_size = size;
	return dso->unpacked_size;
}

/* Takes @fd. */
static bool unpack(const struct dso_reader *reader, int fd)
{
	struct dso *dso = reader->dso;
	AUTO_ELF_FILE struct elf_file *stub = NULL;
	size_t size = 0;

	if (!succeeded(elf_file_from_fd(fd, dso->size, dso->path, &stub)))
		return false;
	elf_for_each_segment(segment, stub)
		if (elf_segment_is_code(segment))
			dso->stub_end = segment->address + segment->file_size;
	if (book_memory(reader->cache, dso, upx_unpacked_size(stub)))
		dso->unpacked = upx_unpack(stub, dso->unpacked_size, &size);
	if (size != dso->unpacked_size || has_changed(reader, fd))
		free(TAKE(dso->unpacked));
	if (!dso->unpacked)
		book_memory(reader->cache, dso, 0);
	return dso->unpacked;
}

bool dso_open_attach(struct dso_reader *reader, int fd)
{
	struct dso *dso = reader->dso;

	if (dso->kind == EHPROF_DSO_VDSO)
		return reader->elf || read_vdso(reader);
	if (reader->elf && elf_file_is_attached(reader->elf)) {
		close_at(&fd);
		return true;
	}
	if (dso->kind == EHPROF_DSO_PACKED)
		return (dso->unpacked || (fd >= 0 && unpack(reader, fd))) &&
		       succeeded(elf_file_from_lent_memory(
			       dso->unpacked, dso->unpacked_size, dso->path,
			       &reader->elf));
	if (fd < 0)
		return false;
	if (reader->elf) {
		elf_file_attach(reader->elf, fd);
		return true;
	}
	if (dso->kind == EHPROF_DSO_FILE && !dso->has_headers)
		dso->elf_start =
			embedded_elf_start(fd, dso->size, dso->mapped_offset);
	return succeeded(elf_file_from_part(fd, dso->elf_start, dso->size,
					    dso->path, &reader->elf));
}

static void publish_layout(struct dso *dso, const struct elf_file *elf)
{
	const struct elf_file_info *info = elf_file_info(elf);

	dso->is_program = info->type == ET_EXEC;
	elf_for_each_segment(segment, elf) {
		if (segment->type == PT_INTERP &&
		    !strstr(text_basename(dso->path), ".so"))
			dso->is_program = true;
		if (elf_segment_is_code(segment))
			vec_push(&dso->segments, *segment);
	}
	if (dso->kind == EHPROF_DSO_VDSO) {
		free(dso->path);
		dso->path = xstrdup(info->path);
	}
	memcpy(dso->build_id, info->build_id, sizeof(dso->build_id));
}

static uint64_t load_bias(const struct elf_segment *segment)
{
	return segment->address - segment->file_offset;
}

/* The segment that the mapping above a library's moved text belongs to, or NULL. */
static const struct elf_segment *segment_above(const struct dso *dso,
					       const struct elf_file *elf)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;
	bool past_code = false;

	elf_for_each_segment(segment, elf) {
		bool is_code = segment->flags & PF_X;

		if (segment->type != PT_LOAD)
			continue;
		/* The loader maps a gap between segments as more of the first. */
		if (dso->protection == PROT_NONE)
			return segment;
		past_code |= is_code;
		if (past_code && is_code == !!(dso->protection & PROT_EXEC) &&
		    dso->mapped_offset >= (segment->file_offset & ~page_mask) &&
		    dso->mapped_offset <
			    segment->file_offset + segment->file_size)
			return segment;
	}
	return NULL;
}

/*
 * Sets what separates a frame's offset from the file's. Code that is not mapped from
 * its file is measured from one point, so all of it must keep its distance.
 */
static bool find_offset_bias(struct dso *dso, const struct elf_file *elf)
{
	const struct elf_segment *code = dso->segments.items, *anchor;
	uint64_t end = 0;

	if (dso->kind == EHPROF_DSO_FILE || dso->kind == EHPROF_DSO_VDSO) {
		dso->offset_bias = dso->elf_start;
		return true;
	}
	if (!dso->segments.count)
		return false;
	vec_for_each(segment, &dso->segments) {
		if (load_bias(segment) != load_bias(code))
			return false;
		end = MAX(end, segment->file_offset + segment->file_size);
	}
	if (dso->kind == EHPROF_DSO_MOVED_TEXT) {
		dso->offset_bias = dso->size - end;
	} else if (dso->kind == EHPROF_DSO_PACKED) {
		dso->offset_bias =
			load_bias(code) - dso->stub_end + EHPROF_ANCHOR_OFFSET;
	} else {
		anchor = segment_above(dso, elf);
		if (!anchor)
			return false;
		dso->offset_bias = EHPROF_ANCHOR_OFFSET - dso->mapped_offset -
				   load_bias(anchor) + load_bias(code);
	}
	return !(dso->offset_bias >> EHPROF_FRAME_OFFSET_BITS);
}

static bool read_headers(struct dso_reader *reader)
{
	struct dso *dso = reader->dso;
	struct needed needed = { 0 };

	if (dso->has_headers)
		return true;
	{
		UNLOCKED(reader->cache->lock);

		needed_read(reader->elf, &needed);
	}
	if (dso_open_met_error(reader)) {
		vec_free(&needed.names);
		return false;
	}
	dso->needed = needed;
	publish_layout(dso, reader->elf);
	dso->has_headers = true;
	reader->cache->nr_headers_read++;
	dso_cache_announce(reader->cache);
	return find_offset_bias(dso, reader->elf);
}

bool dso_open(struct dso_reader *reader, bool *expired)
{
	struct dso *dso = reader->dso;
	bool opened;
	int fd = -1;

	if (dso->kind != EHPROF_DSO_VDSO && !dso->unpacked &&
	    !reader->has_file) {
		reader->opening = true;
		UNLOCKED(reader->cache->lock);

		fd = open_file(reader->cache->backend, dso);
		*expired = fd < 0 && (errno == EAGAIN || errno == EMFILE ||
				      errno == ENOMEM);
		/* Trying again does not help with a changed file or a refusal. */
		reader->open_failed = fd < 0 && !*expired && errno != ESTALE &&
				      errno != EACCES && errno != ENOENT;
	}
	{
		UNLOCKED(reader->cache->lock);

		opened = dso_open_attach(reader, fd);
	}
	reader->opening = false;
	return opened && read_headers(reader);
}
