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

#include "util/clock.h"
#include "util/file.h"
#include "util/output_file.h"
#include "util/text.h"
#include "util/vec.h"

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

		TRY(output_open_folder(parent, &above));
		if (mkdirat(above, name, 0700) && errno != EEXIST)
			return error_from_errno("cannot create %s%s", parent,
						name);
		end += strlen(name);
		end += strspn(path + end, "/");
	}
	return output_open_folder(path, fd);
}

static struct shelf_item *append(struct shelf *shelf, uint64_t number,
				 size_t size)
{
	struct shelf_item *item = xcalloc(1, sizeof(*item));

	item->number = shelf->last_number = number;
	item->cost = shelf->folder < 0 ? size + sizeof(*item) :
					 ((uint64_t)size + BLOCK_BYTES - 1) /
						 BLOCK_BYTES * BLOCK_BYTES;
	*(shelf->last ? &shelf->last->next : &shelf->first) = item;
	shelf->last = item;
	shelf->count++;
	shelf->cost += item->cost;
	return item;
}

/* The numbers have a fixed width, so names sort as they do. */
static int by_name(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct error *list_files(struct shelf *shelf, const char *suffix)
{
	AUTO_VEC VEC(char *) names = { 0 };
	AUTO_CLOSE int fd = fcntl(shelf->folder, F_DUPFD_CLOEXEC, 0);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		return error_from_errno("cannot list %s", shelf->path);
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
		    !fstatat(shelf->folder, *name, &status,
			     AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(status.st_mode))
			append(shelf, number, (size_t)status.st_size)->name =
				*name;
		else
			free(*name);
	}
	return NULL;
}

struct error *shelf_open(const char *path, const char *suffix,
			 struct shelf *shelf)
{
	AUTO_CLOSE int place = -1;
	struct stat status;
	struct error *err;

	*shelf = SHELF_IN_MEMORY;
	TRY(make_folder(path, &place));
	if (faccessat(place, ".", W_OK, 0))
		return error_from_errno("cannot write to %s", path);
	shelf->folder = openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (shelf->folder < 0)
		return error_from_errno("cannot open %s", path);
	shelf->foreign = !fstat(place, &status) && status.st_uid != geteuid();
	shelf->path = xstrdup(path);
	err = list_files(shelf, suffix);
	if (err)
		shelf_close(shelf);
	return err;
}

/* Takes @item off the shelf, and leaves its file. */
static void forget(struct shelf *shelf, struct shelf_item *item)
{
	struct shelf_item **link = &shelf->first, *before = NULL;

	for (; *link != item; link = &before->next)
		before = *link;
	*link = item->next;
	if (shelf->last == item)
		shelf->last = before;
	shelf->count--;
	shelf->cost -= item->cost;
	shelf->memory -= item->name ? 0 : item->cost;
	free(item->name);
	buf_free(&item->bytes);
	free(item);
}

void shelf_close(struct shelf *shelf)
{
	while (shelf->first)
		forget(shelf, shelf->first);
	close_at(&shelf->folder);
	free(shelf->path);
	*shelf = SHELF_IN_MEMORY;
}

struct shelf_item *shelf_add(struct shelf *shelf, const void *bytes,
			     size_t size)
{
	struct shelf_item *item = append(shelf, shelf->last_number + 1, size);

	/* To the byte, where buf_add() would leave room to grow. */
	item->bytes = (struct buf){ xcalloc(1, size + 1), size, size + 1 };
	memcpy(item->bytes.data, bytes, size);
	shelf->memory += item->cost;
	return item;
}

struct error *shelf_write(struct shelf *shelf, struct shelf_item *item,
			  const char *tail)
{
	AUTO_FREE char *name =
		xasprintf(PREFIX "%010" PRIu64 "%s", item->number, tail);
	AUTO_CLOSE int fd = -1;

	unlinkat(shelf->folder, PARTIAL, 0);
	fd = openat(shelf->folder, PARTIAL,
		    O_WRONLY | O_CREAT | O_EXCL | OPEN_FLAGS, 0600);
	if (fd < 0 || !file_write_all(fd, item->bytes.data, item->bytes.size) ||
	    (fdatasync(fd) && errno != EINVAL) ||
	    renameat(shelf->folder, PARTIAL, shelf->folder, name)) {
		struct error *err =
			error_from_errno("cannot write to %s", shelf->path);

		unlinkat(shelf->folder, PARTIAL, 0);
		return err;
	}
	fsync(shelf->folder);
	item->name = TAKE(name);
	buf_free(&item->bytes);
	shelf->memory -= item->cost;
	return NULL;
}

struct error *shelf_store_pprof(struct shelf *shelf, const char *path,
				const struct buf *pprof, int64_t time_ns,
				const char *event, uint64_t cap)
{
	time_t seconds = (time_t)(time_ns / (int64_t)NS_PER_SECOND);
	uint64_t last_number = shelf->last_number;
	AUTO_FREE char *tail = NULL;
	struct shelf_item *item;
	struct tm parts = { 0 };
	struct error *err = NULL;
	char stamp[32];

	if (shelf->folder < 0)
		err = shelf_open(path, PPROF_SUFFIX, shelf);
	shelf->last_number = last_number = MAX(last_number, shelf->last_number);
	TRY(err);
	gmtime_r(&seconds, &parts);
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", &parts);
	tail = xasprintf("-%s-%s" PPROF_SUFFIX, stamp, event);
	item = shelf_add(shelf, pprof->data, pprof->size);
	while (shelf->cost > cap && shelf->first != item)
		shelf_remove(shelf, shelf->first);
	err = shelf_write(shelf, item, tail);
	if (!err)
		return NULL;
	shelf_remove(shelf, item);
	/* Whoever collects the files may take the folder too. */
	if (err->code == ENOENT || err->code == ESTALE)
		shelf_close(shelf);
	shelf->last_number = last_number;
	return err;
}

struct error *shelf_read(const struct shelf *shelf,
			 const struct shelf_item *item, size_t limit,
			 struct buf *out)
{
	AUTO_CLOSE int fd = -1;

	if (!item->name) {
		buf_add(out, item->bytes.data, item->bytes.size);
		return NULL;
	}
	fd = openat(shelf->folder, item->name, O_RDONLY | OPEN_FLAGS);
	if (fd < 0)
		return error_from_errno("cannot open %s", item->name);
	return file_read_fd(fd, item->name, limit, out);
}

struct error *shelf_patch(const struct shelf *shelf, struct shelf_item *item,
			  size_t offset, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = -1;

	if (!item->name) {
		memcpy(item->bytes.data + offset, bytes, size);
		return NULL;
	}
	fd = openat(shelf->folder, item->name, O_WRONLY | OPEN_FLAGS);
	if (fd < 0 || pwrite(fd, bytes, size, (off_t)offset) != (ssize_t)size)
		return error_from_errno("cannot update %s", item->name);
	return NULL;
}

void shelf_remove(struct shelf *shelf, struct shelf_item *item)
{
	if (item->name)
		unlinkat(shelf->folder, item->name, 0);
	forget(shelf, item);
}
