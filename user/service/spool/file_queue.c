// SPDX-License-Identifier: GPL-2.0-or-later
/* A folder of numbered private files, oldest first. */
#include "service/spool/file_queue.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"
#include "util/log.h"
#include "util/output_file.h"
#include "util/text.h"

#define PREFIX "ehprof-"
#define PARTIAL ".ehprof-partial"
#define BLOCK_BYTES 4096
#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

/* Makes each missing folder on the way, following no other user's symlink. */
static struct error *make_folder(const char *path, int *fd)
{
	for (size_t end = strspn(path, "/"); path[end];) {
		AUTO_FREE char *parent = xstrndup(path, end);
		AUTO_FREE char *name =
			xstrndup(path + end, strcspn(path + end, "/"));
		AUTO_CLOSE int above = -1;

		TRY(output_file_open_folder(parent, &above));
		if (mkdirat(above, name, 0700) && errno != EEXIST)
			return error_from_errno("cannot create %s%s", parent,
						name);
		end += strlen(name);
		end += strspn(path + end, "/");
	}
	return output_file_open_folder(path, fd);
}

static uint64_t cost_of(const struct file_queue *queue, uint64_t size)
{
	if (queue->folder < 0)
		return size + sizeof(struct queue_item);
	return (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static struct queue_item *append(struct file_queue *queue, uint64_t number,
				 size_t size)
{
	struct queue_item *item = xcalloc(1, sizeof(*item));

	item->number = queue->last_number = number;
	item->cost = cost_of(queue, size);
	*(queue->last ? &queue->last->next : &queue->first) = item;
	queue->last = item;
	queue->count++;
	queue->cost += item->cost;
	return item;
}

/* The numbers have a fixed width, so names sort as they do. */
static int by_name(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct error *list_files(struct file_queue *queue, const char *suffix)
{
	AUTO_VEC VEC(char *) names = { 0 };
	AUTO_CLOSE int fd = fcntl(queue->folder, F_DUPFD_CLOEXEC, 0);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		return error_from_errno("cannot list %s", queue->path);
	take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(listing));)
		if (text_starts_with(entry->d_name, PREFIX) &&
		    text_ends_with(entry->d_name, suffix) &&
		    strspn(entry->d_name + strlen(PREFIX), "0123456789") == 10)
			vec_push(&names, xstrdup(entry->d_name));
	closedir(listing);
	vec_sort(&names, by_name);
	vec_for_each(name, &names) {
		uint64_t number = strtoull(*name + strlen(PREFIX), NULL, 10);
		struct stat status;

		if (number &&
		    !fstatat(queue->folder, *name, &status,
			     AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode))
			append(queue, number, (size_t)status.st_size)->name =
				*name;
		else
			free(*name);
	}
	return NULL;
}

struct error *file_queue_open(const char *path, const char *suffix,
			      struct file_queue *queue)
{
	AUTO_CLOSE int place = -1;
	struct stat status;
	struct error *err;

	*queue = FILE_QUEUE_IN_MEMORY;
	TRY(make_folder(path, &place));
	if (faccessat(place, ".", W_OK, 0))
		return error_from_errno("cannot write to %s", path);
	queue->folder = openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (queue->folder < 0)
		return error_from_errno("cannot open %s", path);
	queue->foreign = !fstat(place, &status) && status.st_uid != geteuid();
	queue->path = xstrdup(path);
	err = list_files(queue, suffix);
	if (err)
		file_queue_close(queue);
	return err;
}

/* Takes @item off the queue, and leaves its file. */
static void forget(struct file_queue *queue, struct queue_item *item)
{
	struct queue_item **link = &queue->first, *before = NULL;

	for (; *link != item; link = &before->next)
		before = *link;
	*link = item->next;
	if (queue->last == item)
		queue->last = before;
	queue->count--;
	queue->cost -= item->cost;
	queue->memory -= item->name ? 0 : item->cost;
	free(item->name);
	buf_free(&item->bytes);
	profile_free(item->profile);
	free(item);
}

void file_queue_close(struct file_queue *queue)
{
	while (queue->first)
		forget(queue, queue->first);
	close_at(&queue->folder);
	free(queue->path);
	*queue = FILE_QUEUE_IN_MEMORY;
}

struct queue_item *file_queue_add(struct file_queue *queue, const void *bytes,
				  size_t size)
{
	struct queue_item *item = append(queue, queue->last_number + 1, size);

	buf_add(&item->bytes, bytes, size);
	buf_shrink(&item->bytes);
	queue->memory += item->cost;
	return item;
}

void file_queue_recount(struct file_queue *queue, struct queue_item *item)
{
	uint64_t more = cost_of(queue, item->bytes.size) - item->cost;

	/* The cost omits room to grow. */
	buf_shrink(&item->bytes);
	item->cost += more;
	queue->cost += more;
	queue->memory += more;
}

static struct error *write_file(const struct file_queue *queue,
				const char *name, const struct buf *bytes)
{
	AUTO_CLOSE int fd = -1;

	unlinkat(queue->folder, PARTIAL, 0);
	fd = openat(queue->folder, PARTIAL,
		    O_WRONLY | O_CREAT | O_EXCL | OPEN_FLAGS, 0600);
	if (fd < 0 || !file_write_all(fd, bytes->data, bytes->size) ||
	    (fdatasync(fd) && errno != EINVAL) ||
	    renameat(queue->folder, PARTIAL, queue->folder, name)) {
		struct error *err =
			error_from_errno("cannot write to %s", queue->path);

		unlinkat(queue->folder, PARTIAL, 0);
		return err;
	}
	fsync(queue->folder);
	return NULL;
}

struct error *file_queue_write(struct file_queue *queue,
			       struct queue_item *item, const char *tail)
{
	AUTO_FREE char *name =
		xasprintf(PREFIX "%010" PRIu64 "%s", item->number, tail);

	TRY(write_file(queue, name, &item->bytes));
	item->name = TAKE(name);
	buf_free(&item->bytes);
	queue->memory -= item->cost;
	return NULL;
}

struct error *file_queue_replace(struct file_queue *queue,
				 struct queue_item *item,
				 const struct buf *bytes)
{
	if (item->name) {
		TRY(write_file(queue, item->name, bytes));
		queue->cost += cost_of(queue, bytes->size) - item->cost;
		item->cost = cost_of(queue, bytes->size);
		return NULL;
	}
	buf_truncate(&item->bytes, 0);
	buf_add(&item->bytes, bytes->data, bytes->size);
	file_queue_recount(queue, item);
	return NULL;
}

struct error *file_queue_store_pprof(struct file_queue *queue, const char *path,
				     const struct buf *pprof, int64_t time_ns,
				     const char *event, uint64_t limit)
{
	uint64_t last_number = queue->last_number;
	AUTO_FREE char *tail = NULL;
	struct queue_item *item;
	struct error *err = NULL;

	if (queue->folder < 0)
		err = file_queue_open(path, PPROF_SUFFIX, queue);
	queue->last_number = last_number = MAX(last_number, queue->last_number);
	TRY(err);
	tail = xasprintf("-%s-%s" PPROF_SUFFIX,
			 UTC_TEXT("%Y%m%dT%H%M%SZ", time_ns), event);
	item = file_queue_add(queue, pprof->data, pprof->size);
	while (queue->cost > limit && queue->first != item)
		file_queue_remove(queue, queue->first);
	err = file_queue_write(queue, item, tail);
	if (!err)
		return NULL;
	file_queue_remove(queue, item);
	/* A collector may have removed the folder, so open it anew next time. */
	if (err->code == ENOENT || err->code == ESTALE)
		file_queue_close(queue);
	queue->last_number = last_number;
	return err;
}

struct error *file_queue_read(const struct file_queue *queue,
			      const struct queue_item *item, size_t limit,
			      struct buf *out)
{
	AUTO_CLOSE int fd = -1;

	if (!item->name) {
		buf_add(out, item->bytes.data, item->bytes.size);
		return NULL;
	}
	fd = openat(queue->folder, item->name, O_RDONLY | OPEN_FLAGS);
	if (fd < 0)
		return error_from_errno("cannot open %s", item->name);
	return file_read_fd(fd, item->name, limit, out);
}

struct error *file_queue_patch(const struct file_queue *queue,
			       struct queue_item *item, size_t offset,
			       const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = -1;

	if (!item->name) {
		memcpy(item->bytes.data + offset, bytes, size);
		return NULL;
	}
	fd = openat(queue->folder, item->name, O_WRONLY | OPEN_FLAGS);
	if (fd < 0 || pwrite(fd, bytes, size, (off_t)offset) != (ssize_t)size)
		return error_from_errno("cannot update %s", item->name);
	return NULL;
}

void file_queue_remove(struct file_queue *queue, struct queue_item *item)
{
	if (item->name)
		unlinkat(queue->folder, item->name, 0);
	forget(queue, item);
}
