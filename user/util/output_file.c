// SPDX-License-Identifier: GPL-2.0-or-later
/* A destination for one result. */
#include "util/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "util/accounts.h"
#include "util/clock.h"
#include "util/file.h"

#define MAX_LINKS 40
#define PROC_MAGIC 0x9fa0
#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

struct output_file {
	char *path;
	int stream; /* if written directly, else -1 */
	int folder;
	char *name; /* in @folder */
};

/* The links in /proc are the kernel's, and their text may be no path at all. */
static bool in_proc(int folder)
{
	struct statfs system;

	return !fstatfs(folder, &system) && system.f_type == PROC_MAGIC;
}

static struct error *cannot_write(const char *path)
{
	return error_from_errno("cannot write to %s", path);
}

static struct error *enter(int *folder, const char *name, int flags,
			   const char *path)
{
	int next = openat(*folder, name, FOLDER_FLAGS | flags);

	if (next < 0)
		return cannot_write(path);
	close_at(folder);
	*folder = next;
	return NULL;
}

/* Gives the text of @name if it is a symlink that may be followed. */
static struct error *read_link(int folder, const char *name, const char *path,
			       char **target)
{
	AUTO_CLOSE int fd =
		openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	char text[PATH_MAX];
	struct stat status;
	ssize_t length;

	if (fd < 0 || fstat(fd, &status) || !S_ISLNK(status.st_mode) ||
	    in_proc(folder))
		return NULL;
	if (status.st_uid && status.st_uid != geteuid())
		return error_new(
			"will not write to %s: '%s' is a symlink that belongs to user %u; give the real path",
			path, name, (unsigned int)status.st_uid);
	length = readlinkat(fd, "", text, sizeof(text));
	if (length < 0)
		return cannot_write(path);
	*target = xstrndup(text, (size_t)length);
	return NULL;
}

/* Walks @path a part at a time, to its folder and a name that is no symlink. */
static struct error *resolve(const char *path, int *folder, char **name)
{
	AUTO_FREE char *rest = xstrdup(path);

	*folder = AT_FDCWD;
	TRY(enter(folder, *path == '/' ? "/" : ".", 0, path));
	for (int links = 0; links < MAX_LINKS;) {
		AUTO_FREE char *whole = TAKE(rest);
		const char *start = whole + strspn(whole, "/");
		size_t length = strcspn(start, "/");
		AUTO_FREE char *part = length ? xstrndup(start, length) :
						xstrdup(".");
		AUTO_FREE char *target = NULL;

		TRY(read_link(*folder, part, path, &target));
		if (target) {
			links++;
			if (*target == '/')
				TRY(enter(folder, "/", 0, path));
		} else if (!start[length]) {
			*name = TAKE(part);
			return NULL;
		} else {
			TRY(enter(folder, part,
				  in_proc(*folder) ? 0 : O_NOFOLLOW, path));
		}
		rest = xasprintf("%s%s", target ? target : "", start + length);
	}
	errno = ELOOP;
	return cannot_write(path);
}

struct error *output_file_open_folder(const char *path, int *fd)
{
	AUTO_FREE char *inside = xasprintf("%s/", path);
	AUTO_FREE char *name = NULL;
	AUTO_CLOSE int folder = -1;

	TRY(resolve(*path ? inside : ".", &folder, &name));
	*fd = take_fd(&folder);
	return NULL;
}

static struct error *create_temporary(const struct output_file *output,
				      char **name, int *fd)
{
	*name = xasprintf(".ehprof-%d-%llx", (int)getpid(),
			  (unsigned long long)clock_monotonic_ns());
	*fd = openat(output->folder, *name,
		     O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (*fd < 0)
		return cannot_write(output->path);
	return NULL;
}

/* Whoever owns a pipe or a device can read what goes into it. */
static struct error *check_owner(const struct stat *status, const char *path)
{
	/* In a user namespace, /dev/null belongs to nobody. */
	if (account_is_trusted(status->st_uid) || S_ISDIR(status->st_mode) ||
	    (S_ISCHR(status->st_mode) && status->st_rdev == makedev(1, 3)))
		return NULL;
	return error_new(
		"will not write to %s: it is a special file that belongs to user %u; choose another name, or use -o - and a pipe",
		path, (unsigned int)status->st_uid);
}

/* A link in /proc stands for a descriptor, such as one that the shell set up. */
static struct error *open_stream(struct output_file *output,
				 struct stat *status)
{
	bool magic = in_proc(output->folder);

	if (!magic)
		TRY(check_owner(status, output->path));
	output->stream = openat(output->folder, output->name,
				O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY |
					(magic ? 0 : O_NOFOLLOW));
	if (output->stream < 0 || fstat(output->stream, status))
		return cannot_write(output->path);
	/* The name may have passed to another file since the first check. */
	return magic ? NULL : check_owner(status, output->path);
}

static struct error *prepare(struct output_file *output)
{
	AUTO_FREE char *temporary = NULL;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	TRY(resolve(output->path, &output->folder, &output->name));
	if (fstatat(output->folder, output->name, &status,
		    AT_SYMLINK_NOFOLLOW)) {
		if (errno != ENOENT)
			return cannot_write(output->path);
	} else if (!S_ISREG(status.st_mode)) {
		return open_stream(output, &status);
	}
	TRY(create_temporary(output, &temporary, &fd));
	unlinkat(output->folder, temporary, 0);
	return NULL;
}

struct error *output_file_open(const char *path, struct output_file **out)
{
	CLEANUP(output_file_close_at)
	struct output_file *output = xcalloc(1, sizeof(*output));

	output->path = xstrdup(path);
	output->stream = output->folder = -1;
	if (!*path)
		return error_usage("the output's name is empty");
	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout")) {
		output->stream = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
		if (output->stream < 0)
			return error_from_errno("cannot write to stdout");
	} else {
		TRY(prepare(output));
	}
	*out = TAKE(output);
	return NULL;
}

void output_file_close(struct output_file *output)
{
	if (!output)
		return;
	close_at(&output->stream);
	close_at(&output->folder);
	free(output->path);
	free(output->name);
	free(output);
}

bool output_file_is_terminal(const struct output_file *output)
{
	return output->stream >= 0 && isatty(output->stream);
}

bool output_file_is_regular(const struct output_file *output)
{
	return output->stream < 0;
}

/* Under sudo, a file in the user's own folder is theirs to open. */
static bool give_to_sudo_user(const struct output_file *output, int fd)
{
	struct stat folder;
	uid_t user;

	return account_of_sudo(&user) && !fstat(output->folder, &folder) &&
	       (folder.st_uid == user || folder.st_mode & S_IWOTH) &&
	       !fchown(fd, user, (gid_t)-1);
}

struct error *output_file_write(struct output_file *output,
				const struct buf *content)
{
	AUTO_FREE char *temporary = NULL;
	AUTO_CLOSE int fd = -1;
	struct error *err;

	if (output->stream >= 0) {
		if (file_write_all(output->stream, content->data,
				   content->size))
			return NULL;
		return cannot_write(output->path);
	}
	TRY(create_temporary(output, &temporary, &fd));
	give_to_sudo_user(output, fd);
	if (file_write_all(fd, content->data, content->size) &&
	    (!fdatasync(fd) || errno == EINVAL) &&
	    !renameat(output->folder, temporary, output->folder, output->name))
		return NULL;
	err = cannot_write(output->path);
	unlinkat(output->folder, temporary, 0);
	return err;
}
