// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a process's perf map and jitdump, vets them, and reads them as they grow. */
#include "runtimes/jit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "symbols/confined.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#define MAX_FILE_BYTES (1ULL << 30)
#define MAX_PROC_BYTES (64 << 10)
#define TAIL_BYTES 64
/* File times are coarse, and a start time is in ticks. */
#define CLOCK_SLACK_S 2
#define FIRST_SEARCH_GAP_NS NS_PER_SECOND
#define LONGEST_SEARCH_GAP_NS (64 * NS_PER_SECOND)

struct source {
	void (*parse)(struct jit_names *names, struct jit_position *position,
		      const char *bytes, size_t size);
	struct jit_position position;
	struct stat status; /* when it was last read */
	/* The last bytes read, by which a file that was rewritten is known. */
	char tail[TAIL_BYTES];
	size_t tail_size;
	uint64_t tail_offset;
};

struct jit {
	pid_t pid, inner_pid; /* the latter is 0 until the process is known */
	unsigned long long start_ticks;
	unsigned long uids[3]; /* real, effective, and at first sight */
	char root[32];
	/* Leads to its files once it has gone. NULL for a container. */
	const char *lasting_root;
	char *dump_path;
	uint64_t next_search_ns, search_gap_ns;
	struct source map, dump;
	struct jit_names *names;
	const char *hint;
};

struct jit *jit_new(pid_t pid)
{
	struct jit *jit = xcalloc(1, sizeof(*jit));

	jit->pid = pid;
	snprintf(jit->root, sizeof(jit->root), "/proc/%d/root", pid);
	jit->search_gap_ns = FIRST_SEARCH_GAP_NS;
	jit->map.parse = perf_map_parse;
	jit->dump.parse = jitdump_parse;
	jit->names = jit_names_new();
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

static bool read_proc(const struct jit *jit, const char *name, struct buf *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", jit->pid, name);
	struct error *err = file_read(path, MAX_PROC_BYTES, out);
	bool succeeded = !err;

	error_free(err);
	return succeeded && out->size;
}

static bool read_start_ticks(const struct jit *jit, unsigned long long *ticks)
{
	AUTO_BUF struct buf text = { 0 };
	const char *at;

	if (!read_proc(jit, "stat", &text))
		return false;
	/* It is the twentieth field after the name, which may hold anything. */
	at = strrchr(text.data, ')');
	for (int i = 0; at && i < 20; i++)
		at = strchr(at + 1, ' ');
	if (at)
		*ticks = strtoull(at, NULL, 10);
	return at;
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

static void read_status(struct jit *jit)
{
	AUTO_BUF struct buf text = { 0 };
	char *at;

	if (!read_proc(jit, "status", &text) ||
	    !(at = strstr(text.data, "\nUid:")))
		return;
	jit->uids[0] = strtoul(at + strlen("\nUid:"), &at, 10);
	jit->uids[1] = strtoul(at, NULL, 10);
	if (jit->inner_pid)
		return;
	jit->uids[2] = jit->uids[1];
	jit->lasting_root = find_lasting_root(jit);
	jit->inner_pid = jit->pid;
	at = strstr(text.data, "\nNSpid:");
	if (!at)
		return;
	for (at += strlen("\nNSpid:"); *at == '\t';)
		jit->inner_pid = (pid_t)strtol(at + 1, &at, 10);
}

/* False if the process was never seen, or if another now has its pid. */
static bool look_at_process(struct jit *jit)
{
	unsigned long long ticks;

	if (read_start_ticks(jit, &ticks)) {
		if (jit->inner_pid && ticks != jit->start_ticks)
			return false;
		jit->start_ticks = ticks;
		read_status(jit);
	}
	return jit->inner_pid;
}

/* A runtime maps its jitdump so that profilers can find it. */
static void search_for_dump(struct jit *jit)
{
	uint64_t now_ns = clock_monotonic_ns();
	AUTO_FREE char *path = NULL;
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	FILE *maps;

	if (jit->dump_path || now_ns < jit->next_search_ns)
		return;
	jit->next_search_ns = now_ns + jit->search_gap_ns;
	jit->search_gap_ns = MIN(2 * jit->search_gap_ns, LONGEST_SEARCH_GAP_NS);
	path = xasprintf("/proc/%d/maps", jit->pid);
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

static bool is_stale(const struct jit *jit, const struct stat *status)
{
	uint64_t boot_s = (clock_wall_ns() - clock_read_ns(CLOCK_BOOTTIME)) /
			  NS_PER_SECOND;
	uint64_t start_s =
		boot_s + jit->start_ticks / (uint64_t)sysconf(_SC_CLK_TCK);

	return (uint64_t)status->st_mtime + CLOCK_SLACK_S < start_s;
}

static bool is_owned(const struct jit *jit, const struct stat *status)
{
	for (size_t i = 0; i < ARRAY_SIZE(jit->uids); i++)
		if (status->st_uid == jit->uids[i])
			return true;
	/* It may have been root once, but anybody can link to root's files. */
	return !status->st_uid && status->st_nlink == 1;
}

static bool is_usable(struct jit *jit, const struct stat *status)
{
	if (is_stale(jit, status))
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

static bool was_rewritten(const struct source *source, int fd,
			  const struct stat *now)
{
	const struct stat *before = &source->status;
	char tail[TAIL_BYTES];

	if (now->st_dev != before->st_dev || now->st_ino != before->st_ino ||
	    now->st_size < before->st_size)
		return true;
	if (now->st_size == before->st_size)
		return memcmp(&now->st_mtim, &before->st_mtim,
			      sizeof(now->st_mtim));
	return pread(fd, tail, source->tail_size, (off_t)source->tail_offset) !=
		       (ssize_t)source->tail_size ||
	       memcmp(tail, source->tail, source->tail_size);
}

static void read_source(struct jit *jit, struct source *source, int fd,
			const struct stat *status)
{
	struct jit_position *position = &source->position;
	AUTO_FREE char *block = xmalloc(JIT_BLOCK_BYTES);

	if (was_rewritten(source, fd, status)) {
		*position = (struct jit_position){ 0 };
		source->tail_size = 0;
	}
	source->status = *status;
	while (!position->broken &&
	       position->offset < (uint64_t)status->st_size) {
		uint64_t offset = position->offset;
		ssize_t size = pread(fd, block, JIT_BLOCK_BYTES, (off_t)offset);

		if (size <= 0)
			break;
		source->tail_size = MIN((size_t)size, TAIL_BYTES);
		source->tail_offset = offset + (size_t)size - source->tail_size;
		memcpy(source->tail, block + size - source->tail_size,
		       source->tail_size);
		source->parse(jit->names, position, block, (size_t)size);
		if (position->offset == offset)
			break;
	}
}

static bool try_file(struct jit *jit, struct source *source, const char *root,
		     const char *path)
{
	AUTO_BUF struct buf resolved = { 0 };
	struct stat status;
	AUTO_CLOSE int fd =
		root ? confined_open(root, path, &status, &resolved) : -1;

	if (fd < 0 || !is_usable(jit, &status))
		return false;
	read_source(jit, source, fd, &status);
	return true;
}

static bool try_map(struct jit *jit, const char *root, pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", pid);

	return try_file(jit, &jit->map, root, path);
}

const char *jit_refresh(struct jit *jit)
{
	const char *root = jit->root;
	struct stat status;

	if (!look_at_process(jit))
		return NULL;
	if (stat(root, &status))
		root = jit->lasting_root;
	search_for_dump(jit);
	if (jit->dump_path)
		try_file(jit, &jit->dump, root, jit->dump_path);
	/* A tool outside a container writes the map under the outer pid. */
	if (!try_map(jit, root, jit->inner_pid))
		try_map(jit, "/", jit->pid);
	if (jit_names_overflowed(jit->names))
		return "some generated code has no name because one process has more than 32 MiB of names";
	return jit->hint;
}
