// SPDX-License-Identifier: GPL-2.0-or-later
/* A folder of numbered private files, oldest first. */
#include "service/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"
#include "util/output.h"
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

uint64_t shelf_cost(const struct shelf *shelf, size_t size)
{
	if (shelf->folder < 0)
		return size + sizeof(struct shelf_item);
	return ((uint64_t)size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void append(struct shelf *shelf, struct shelf_item *item)
{
	*(shelf->last ? &shelf->last->next : &shelf->first) = item;
	shelf->last = item;
	shelf->last_number = item->number;
	shelf->count++;
	shelf->cost += item->cost;
}

static struct shelf_item *item_for(const struct shelf *shelf, const char *name,
				   const char *suffix)
{
	struct shelf_item *item;
	struct stat status;
	uint64_t number;

	if (!text_starts_with(name, PREFIX) || !text_ends_with(name, suffix) ||
	    strspn(name + strlen(PREFIX), "0123456789") != 10 ||
	    fstatat(shelf->folder, name, &status, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(status.st_mode))
		return NULL;
	number = strtoull(name + strlen(PREFIX), NULL, 10);
	if (!number)
		return NULL;
	item = xcalloc(1, sizeof(*item));
	item->number = number;
	item->cost = shelf_cost(shelf, (size_t)status.st_size);
	item->name = xstrdup(name);
	return item;
}

static int by_number(const void *a, const void *b)
{
	return COMPARE((*(struct shelf_item *const *)a)->number,
		       (*(struct shelf_item *const *)b)->number);
}

static struct error *list_files(struct shelf *shelf, const char *suffix)
{
	AUTO_VEC VEC(struct shelf_item *) items = { 0 };
	AUTO_CLOSE int fd = fcntl(shelf->folder, F_DUPFD_CLOEXEC, 0);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		return error_from_errno("cannot list %s", shelf->path);
	take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(listing));) {
		struct shelf_item *item =
			item_for(shelf, entry->d_name, suffix);

		if (item)
			vec_push(&items, item);
	}
	closedir(listing);
	vec_sort(&items, by_number);
	vec_for_each(item, &items)
		append(shelf, *item);
	return NULL;
}

struct error *shelf_open(const char *path, const char *suffix,
			 struct shelf *shelf)
{
	AUTO_CLOSE int place = -1;
	struct error *err;

	*shelf = SHELF_IN_MEMORY;
	TRY(make_folder(path, &place));
	if (faccessat(place, ".", W_OK, 0))
		return error_from_errno("cannot write to %s", path);
	shelf->folder = openat(place, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (shelf->folder < 0)
		return error_from_errno("cannot open %s", path);
	shelf->path = xstrdup(path);
	err = list_files(shelf, suffix);
	if (err)
		shelf_close(shelf);
	return err;
}

static void item_free(struct shelf_item *item)
{
	free(item->name);
	buf_free(&item->bytes);
	free(item);
}

void shelf_close(struct shelf *shelf)
{
	while (shelf->first) {
		struct shelf_item *item = shelf->first;

		shelf->first = item->next;
		item_free(item);
	}
	close_at(&shelf->folder);
	free(shelf->path);
	*shelf = SHELF_IN_MEMORY;
}

bool shelf_is_foreign(const struct shelf *shelf)
{
	struct stat status;

	return !fstat(shelf->folder, &status) && status.st_uid != geteuid();
}

struct shelf_item *shelf_add(struct shelf *shelf, const void *bytes,
			     size_t size)
{
	struct shelf_item *item = xcalloc(1, sizeof(*item));

	item->number = shelf->last_number + 1;
	item->cost = shelf_cost(shelf, size);
	/* To the byte, where buf_add() would leave room to grow. */
	item->bytes = (struct buf){ xcalloc(1, size + 1), size, size + 1 };
	memcpy(item->bytes.data, bytes, size);
	shelf->memory += item->cost;
	append(shelf, item);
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
	struct shelf_item **link = &shelf->first, *before = NULL;

	for (; *link != item; link = &before->next)
		before = *link;
	*link = item->next;
	if (shelf->last == item)
		shelf->last = before;
	shelf->count--;
	shelf->cost -= item->cost;
	if (item->name)
		unlinkat(shelf->folder, item->name, 0);
	else
		shelf->memory -= item->cost;
	item_free(item);
}
