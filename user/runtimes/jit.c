// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a process's perf map and jitdump, and decides whether to trust them. */
#include "runtimes/jit.h"

#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include "runtimes/file_age.h"
#include "runtimes/jit_file.h"
#include "runtimes/procfs.h"
#include "symbols/confined.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/text.h"

#define MAX_FILE_BYTES (1ULL << 30)
#define FIRST_SEARCH_GAP_NS NS_PER_SECOND
#define LONGEST_SEARCH_GAP_NS (64 * NS_PER_SECOND)

struct jit {
	struct process_user user;
	pid_t inner_pid; /* 0 until the process is known */
	uint64_t sampled_ns, start_ns; /* on CLOCK_BOOTTIME */
	uid_t uids[3]; /* real, effective, and at first sight */
	char root[32];
	/* Leads to its files once it has gone. NULL for a container. */
	const char *lasting_root;
	char *dump_path;
	uint64_t next_search_ns, search_gap_ns;
	struct jit_file map, dump;
	/* Of what lstat() said of the files just before they were last read. */
	uint64_t signature;
	struct jit_names *names;
	const char *hint;
};

struct jit *jit_new(const struct process_user *user, uint64_t time_ns)
{
	struct jit *jit = xcalloc(1, sizeof(*jit));

	jit->user = *user;
	jit->sampled_ns = clock_read_ns(CLOCK_BOOTTIME);
	if (time_ns)
		jit->sampled_ns -= clock_monotonic_ns() - time_ns;
	snprintf(jit->root, sizeof(jit->root), "/proc/%d/root", user->pid);
	jit->search_gap_ns = FIRST_SEARCH_GAP_NS;
	jit->dump.is_dump = true;
	jit->names = jit_names_new(user->uid);
	return jit;
}

void jit_free(struct jit *jit)
{
	if (!jit)
		return;
	jit_names_free(jit->names);
	free(jit->dump_path);
	free(jit);
}

struct jit_names *jit_names(struct jit *jit)
{
	return jit->names;
}

static const char *find_lasting_root(const struct jit *jit)
{
	static const char *const roots[] = { "/", "/proc/1/root" };
	AUTO_FREE char *own = xasprintf("%s/tmp", jit->root);
	struct stat wanted, found;

	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		AUTO_FREE char *path = xasprintf("%s/tmp", roots[i]);

		if (!lstat(own, &wanted) && !lstat(path, &found) &&
		    wanted.st_dev == found.st_dev &&
		    wanted.st_ino == found.st_ino)
			return roots[i];
	}
	return NULL;
}

/* False if the process was never seen, or if another now has its pid. */
static bool look_at_process(struct jit *jit)
{
	struct procfs_status status;
	uint64_t start_ns;

	if (!procfs_start_ns(jit->user.pid, &start_ns) ||
	    !procfs_status(jit->user.pid, &status))
		return jit->inner_pid;
	if (jit->inner_pid ? start_ns != jit->start_ns :
			     start_ns > jit->sampled_ns + NS_PER_SECOND)
		return false;
	jit->uids[0] = status.uids[ID_REAL];
	jit->uids[1] = status.uids[ID_EFFECTIVE];
	if (!jit->inner_pid) {
		jit->uids[2] = jit->uids[1];
		jit->start_ns = start_ns;
		jit->lasting_root = find_lasting_root(jit);
		jit->inner_pid = status.inner_pid;
	}
	return true;
}

static bool search_is_due(const struct jit *jit)
{
	return !jit->dump_path && clock_monotonic_ns() >= jit->next_search_ns;
}

/* A runtime maps its jitdump so that profilers can find it. */
static void search_for_dump(struct jit *jit)
{
	uint64_t now_ns = clock_monotonic_ns();
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	FILE *maps;

	if (!search_is_due(jit))
		return;
	jit->next_search_ns = now_ns + jit->search_gap_ns;
	jit->search_gap_ns = MIN(2 * jit->search_gap_ns, LONGEST_SEARCH_GAP_NS);
	path = xasprintf("/proc/%d/maps", jit->user.pid);
	maps = fopen(path, "re");
	if (!maps)
		return;
	while (!jit->dump_path && getline(&line, &capacity, maps) > 0) {
		const char *file = strchr(line, '/');

		if (file && text_starts_with(text_basename(file), "jit-") &&
		    text_ends_with(file, ".dump\n"))
			jit->dump_path = xstrndup(file, strlen(file) - 1);
	}
	fclose(maps);
}

static bool is_stale(const struct jit *jit, int fd, const struct stat *status)
{
	struct file_age age = {
		.process_start = (int64_t)(jit->start_ns / NS_PER_SECOND),
		.uptime = (int64_t)(clock_read_ns(CLOCK_BOOTTIME) /
				    NS_PER_SECOND),
		.now = (int64_t)(clock_wall_ns() / NS_PER_SECOND),
		.modified = status->st_mtime,
		.changed = status->st_ctime,
	};
	struct statfs system;
	struct stat proc;

	/* The root of /proc keeps the date at which it was mounted. */
	age.clock_at_boot = stat("/proc/1/root/proc", &proc) ? age.now :
							       proc.st_mtime;
	age.is_in_memory = !fstatfs(fd, &system) &&
			   (system.f_type == TMPFS_MAGIC ||
			    (uint32_t)system.f_type == RAMFS_MAGIC);
	return file_predates_process(&age) &&
	       !procfs_writes_to(jit->user.pid, status);
}

static bool is_owned(const struct jit *jit, const struct stat *status)
{
	for (size_t i = 0; i < ARRAY_SIZE(jit->uids); i++)
		if (status->st_uid == jit->uids[i])
			return true;
	/* It may have been root once, but anybody can link to root's files. */
	return !status->st_uid && status->st_nlink == 1;
}

static bool is_usable(struct jit *jit, const struct jit_file *file, int fd,
		      const struct stat *status)
{
	bool is_known = status->st_dev == file->status.st_dev &&
			status->st_ino == file->status.st_ino;

	/* A jitdump is the process's own, since the process has mapped it. */
	if (!is_known && !file->is_dump && is_stale(jit, fd, status))
		return false;
	if (!is_owned(jit, status)) {
		jit->hint =
			"a perf map or jitdump was ignored because its owner is not the process's user";
		return false;
	}
	if ((uint64_t)status->st_size > MAX_FILE_BYTES) {
		jit->hint =
			"a perf map or jitdump was ignored because it is larger than 1 GiB";
		return false;
	}
	return true;
}

struct refresh {
	struct jit *jit;
	char own_map[32], host_map[32];
	uint64_t asked_ns;
	struct read_meter meter;
};

static bool try_file(struct refresh *refresh, struct jit_file *file,
		     const struct process_user *user, const char *root,
		     const char *path)
{
	AUTO_BUF struct buf resolved = { 0 };
	struct stat status;
	AUTO_CLOSE int fd =
		root ? confined_open_as(user, root, path, &status, &resolved) :
		       -1;

	if (fd < 0 || !is_usable(refresh->jit, file, fd, &status))
		return false;
	jit_file_read(file, refresh->jit->names, fd, &status, refresh->asked_ns,
		      &refresh->meter);
	return true;
}

static void name_maps(struct refresh *refresh)
{
	const struct jit *jit = refresh->jit;

	snprintf(refresh->own_map, sizeof(refresh->own_map), "/tmp/perf-%d.map",
		 jit->inner_pid);
	snprintf(refresh->host_map, sizeof(refresh->host_map),
		 "/tmp/perf-%d.map", jit->user.pid);
}

static uint64_t add_to_signature(const struct refresh *refresh,
				 uint64_t signature, const char *root,
				 const char *path)
{
	AUTO_FREE char *whole = root && path ? xasprintf("%s%s", root, path) :
					       NULL;
	struct stat status;

	if (!whole || lstat(whole, &status))
		return signature;
	/* A symlink says nothing of its target, so it always counts as changed. */
	const uint64_t facts[] = {
		status.st_ino,
		(uint64_t)status.st_size,
		(uint64_t)status.st_ctim.tv_sec,
		(uint64_t)status.st_ctim.tv_nsec,
		S_ISLNK(status.st_mode) ? refresh->asked_ns : 0,
	};

	return hash_bytes(facts, sizeof(facts), signature);
}

/* NULL if it has gone with the process. */
static const char *root_of(const struct jit *jit)
{
	struct stat status;

	return stat(jit->root, &status) ? jit->lasting_root : jit->root;
}

/* Changes whenever one of the files does, and costs far less than opening them. */
static uint64_t signature_of(const struct refresh *refresh)
{
	const struct jit *jit = refresh->jit;
	uint64_t signature =
		add_to_signature(refresh, 1, "", refresh->host_map);
	const char *root;

	/* Most processes have no other file, and /proc is slow to look through. */
	if (jit->lasting_root && !strcmp(jit->lasting_root, "/") &&
	    jit->inner_pid == jit->user.pid && !jit->dump_path)
		return signature;
	root = root_of(jit);
	signature =
		add_to_signature(refresh, signature, root, refresh->own_map);
	return add_to_signature(refresh, signature, root, jit->dump_path);
}

static void read_files(struct refresh *refresh)
{
	struct jit *jit = refresh->jit;
	const struct process_user *on_host;
	const char *root;

	if (!look_at_process(jit))
		return;
	search_for_dump(jit);
	name_maps(refresh);
	jit->signature = signature_of(refresh);
	root = root_of(jit);
	if (jit->dump_path)
		try_file(refresh, &jit->dump, &jit->user, root, jit->dump_path);
	/*
	 * A tool outside a container writes the map under the outer pid. The
	 * container's users have no rights there.
	 */
	on_host = jit->lasting_root ? &jit->user : &PROCESS_USER_ANYONE;
	if (!try_file(refresh, &jit->map, &jit->user, root, refresh->own_map))
		try_file(refresh, &jit->map, on_host, "/", refresh->host_map);
}

static bool has_backlog(const struct jit *jit)
{
	return jit_file_has_backlog(&jit->map) ||
	       jit_file_has_backlog(&jit->dump);
}

static bool is_up_to_date(struct refresh *refresh)
{
	struct jit *jit = refresh->jit;

	name_maps(refresh);
	if (signature_of(refresh) != jit->signature)
		return false;
	if (!jit->map.is_behind)
		jit->map.current_ns = refresh->asked_ns;
	if (!jit->dump.is_behind)
		jit->dump.current_ns = refresh->asked_ns;
	return !has_backlog(jit) && !search_is_due(jit);
}

static uint64_t horizon_of(const struct jit_file *file)
{
	return file->is_behind ? file->current_ns : UINT64_MAX;
}

const char *jit_refresh(struct jit *jit, const struct process_user *user,
			bool is_final)
{
	struct refresh refresh = { .jit = jit,
				   .asked_ns = clock_monotonic_ns() };
	bool same_user = user->uid == jit->user.uid &&
			 user->gid == jit->user.gid;

	jit->user = *user;
	if (same_user && is_up_to_date(&refresh))
		return jit->hint;
	read_meter_start(&refresh.meter, jit->names,
			 is_final ? JIT_FREE_BLOCKS : 0);
	if (read_meter_has_room(&refresh.meter))
		read_files(&refresh);
	read_meter_stop(&refresh.meter);
	jit_names_set_horizon(jit->names, MIN(horizon_of(&jit->map),
					      horizon_of(&jit->dump)));
	if (is_final && has_backlog(jit))
		return "some generated code has no name because perf maps or jitdumps are larger than there was time to read";
	return jit->hint;
}

bool jit_needs_watching(const struct jit *jit)
{
	return jit->map.status.st_mode;
}
