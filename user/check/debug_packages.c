// SPDX-License-Identifier: GPL-2.0-or-later
/* Asks dpkg's, apk's or rpm's database which package owns a binary. */
#include "check/debug_packages.h"

#include <dirent.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/file.h"
#include "util/map.h"
#include "util/open_in_root.h"
#include "util/text.h"

/* A container's database is any user's to write. */
#define MAX_DATABASE_BYTES (256u << 20)
#define MAX_FOLDER_ENTRIES 500000
#define MAX_NAME 128
#define DPKG_INFO "/var/lib/dpkg/info"
#define RPM "/usr/bin/rpm"

struct search {
	const char *root;
	struct map wanted; /* files, by a hash of their plain paths */
	size_t bytes_left;
};

/* A package may list /lib for what the kernel calls /usr/lib, or the reverse. */
static const char *plain_path(const char *path)
{
	path += *path == '/';
	return text_starts_with(path, "usr/") ? path + strlen("usr/") : path;
}

static uint64_t hash_path(const char *plain)
{
	return hash_bytes(plain, strlen(plain), 0);
}

static bool has_path(const struct map_slot *slot, const void *plain)
{
	const struct coverage *file = slot->pointer;

	return !strcmp(plain_path(file->real_path), plain);
}

static struct coverage *wanted_file(const struct search *search,
				    const char *path)
{
	const char *plain = plain_path(path);
	const struct map_slot *slot =
		map_find(&search->wanted, hash_path(plain), has_path, plain);

	return slot ? slot->pointer : NULL;
}

/* The name goes into a command that people paste. */
static void set_package(struct coverage *file, const char *name,
			const char *suffix)
{
	size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789"
				   "ABCDEFGHIJKLMNOPQRSTUVWXYZ+._-");

	if (!file->debug_package && size && size < MAX_NAME && !name[size] &&
	    *name != '-')
		file->debug_package = xasprintf("%s%s", name, suffix);
}

static bool read_database(struct search *search, const char *path,
			  struct buf *text)
{
	AUTO_BUF struct buf resolved = { 0 };
	struct stat status;
	AUTO_CLOSE int fd =
		open_in_root(search->root, path, &status, &resolved);

	if (fd >= 0)
		error_free(file_read_fd(fd, path, search->bytes_left, text));
	search->bytes_left -= MIN(search->bytes_left, text->size);
	return text->size;
}

/* The C library and Python have kept debug packages of the older kind. */
static void set_debian_package(struct coverage *file, char *name)
{
	char *python = strstr(name, "python3.");

	if (python == name || python == name + strlen("lib")) {
		name[strcspn(name, "-")] = '\0';
		set_package(file, name, "-dbg");
	}
	set_package(file, name, strcmp(name, "libc6") ? "-dbgsym" : "-dbg");
}

/* @entry is "NAME.list" or "NAME:ARCH.list", and lists a path on each line. */
static void read_dpkg_list(struct search *search, const char *entry)
{
	AUTO_FREE char *path = xasprintf(DPKG_INFO "/%s", entry);
	AUTO_FREE char *name = xstrndup(entry, strlen(entry) - strlen(".list"));
	AUTO_BUF struct buf text = { 0 };
	char *rest = NULL;

	name[strcspn(name, ":")] = '\0';
	if (!read_database(search, path, &text))
		return;
	for (char *line = strtok_r(text.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		struct coverage *file = wanted_file(search, line);

		if (file)
			set_debian_package(file, name);
	}
}

static void ask_dpkg(struct search *search)
{
	AUTO_FREE char *path = xasprintf("%s" DPKG_INFO, search->root);
	DIR *folder = opendir(path);
	const struct dirent *entry;

	if (!folder)
		return;
	for (int i = 0; i < MAX_FOLDER_ENTRIES && (entry = readdir(folder));
	     i++)
		if (text_ends_with(entry->d_name, ".list") &&
		    search->bytes_left)
			read_dpkg_list(search, entry->d_name);
	closedir(folder);
}

/* Each line is a letter and a value: the origin, then each folder and its files. */
static void ask_apk(struct search *search)
{
	const char *origin = "", *folder = "";
	AUTO_BUF struct buf text = { 0 };
	char *rest = NULL;

	if (!read_database(search, "/lib/apk/db/installed", &text))
		return;
	for (char *line = strtok_r(text.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		AUTO_FREE char *path = NULL;

		if (text_starts_with(line, "P:") ||
		    text_starts_with(line, "o:"))
			origin = line + 2;
		else if (text_starts_with(line, "F:"))
			folder = line + 2;
		else if (text_starts_with(line, "R:"))
			path = xasprintf("%.1024s/%s", folder, line + 2);
		if (path && wanted_file(search, path))
			set_package(wanted_file(search, path), origin, "-dbg");
	}
}

static void ask_rpm_about(struct coverage *file)
{
	char *arguments[] = { "rpm", "-qf",	      "--qf", "%{NAME}\\n",
			      "--",  file->real_path, NULL };
	char *environment[] = { NULL };
	AUTO_BUF struct buf answer = { 0 };
	posix_spawn_file_actions_t actions;
	int ends[2], status = 1;
	pid_t child = 0;

	if (pipe2(ends, O_CLOEXEC))
		return;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
	if (posix_spawn(&child, RPM, &actions, NULL, arguments, environment))
		child = 0;
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	error_free(file_read_fd(ends[0], RPM, 1u << 16, &answer));
	close(ends[0]);
	if (!child || waitpid(child, &status, 0) < 0 || status || !answer.size)
		return;
	answer.data[strcspn(answer.data, "\n")] = '\0';
	set_package(file, answer.data, "-debuginfo");
}

/* Only rpm reads its database, and it is not run on a container's. */
static void ask_rpm(struct search *search)
{
	struct stat ours, theirs;

	if (access(RPM, X_OK) || access("/var/lib/rpm", F_OK) ||
	    stat("/", &ours) || stat(search->root, &theirs) ||
	    !file_is_same(&ours, &theirs))
		return;
	map_for_each(slot, &search->wanted)
		ask_rpm_about(slot->pointer);
}

void debug_packages_find(struct coverages *all, pid_t pid)
{
	static const struct {
		void (*ask)(struct search *search);
		const char *command;
	} managers[] = {
		{ ask_dpkg, "apt install" },
		{ ask_apk, "apk add" },
		{ ask_rpm, "yum install --enablerepo='*debug*'" },
	};
	AUTO_FREE char *root = pid ? xasprintf("/proc/%d/root/", (int)pid) :
				     xstrdup("/");
	struct search search = { root, .bytes_left = MAX_DATABASE_BYTES };

	vec_for_each(file, &all->list)
		if (coverage_lacks_names(file) && file->real_path)
			map_add(&search.wanted,
				hash_path(plain_path(file->real_path)))
				->pointer = file;
	for (size_t i = 0; i < ARRAY_SIZE(managers) && search.wanted.count &&
			   !all->install_command;
	     i++) {
		managers[i].ask(&search);
		vec_for_each(file, &all->list)
			if (file->debug_package)
				all->install_command = managers[i].command;
	}
	map_free(&search.wanted);
}
