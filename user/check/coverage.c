// SPDX-License-Identifier: GPL-2.0-or-later
/* Measures how much of a program's code can be unwound and named. */
#include "check/coverage.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cfi/providers/from_machine_code.h"
#include "util/open_in_root.h"
#include "elf/elf_tables.h"
#include "symbols/symbolizer.h"
#include "util/file_rights.h"
#include "util/file.h"

/* Deriving takes about half a second a megabyte. */
#define MAX_DERIVED_BYTES (4u << 20)
#define NAME_PROBES 2048
#define MAX_MAPS_BYTES (64u << 20)
#define MAX_FILES 4096

void coverages_free(struct coverages *all)
{
	vec_for_each(file, &all->list) {
		free(file->path);
		free(file->real_path);
		free(file->problem);
		free(file->debug_package);
	}
	vec_free(&all->list);
}

static struct error *count_rules(struct elf_file *elf, bool derive,
				 struct coverage *file)
{
	const struct unwind_tables_options opts = { .no_derive = !derive };
	struct unwind_tables *tables;

	TRY(unwind_tables_new(elf, &opts, &tables));
	unwind_tables_coverage(tables, file->bytes);
	unwind_tables_free(tables);
	file->code_bytes = 0;
	for (size_t i = 0; i < NR_RULE_ORIGINS; i++)
		file->code_bytes += file->bytes[i];
	return NULL;
}

static struct error *measure_rules(struct elf_file *elf, struct coverage *file)
{
	TRY(count_rules(elf, false, file));
	if (!file->bytes[RULE_NONE] && !file->bytes[RULE_EXIDX])
		return NULL;
	file->not_derived = derive_obstacle(file->isa);
	if (!file->not_derived &&
	    file->bytes[RULE_NONE] + file->bytes[RULE_EXIDX] >
		    MAX_DERIVED_BYTES)
		file->not_derived =
			"that would take too long here, though a recording does it for the hot code";
	return file->not_derived ? NULL : count_rules(elf, true, file);
}

/* The main code is .text, or else the largest executable segment. */
static struct file_range main_code(const struct elf_file *elf)
{
	const struct elf_section *text = elf_section(elf, ".text");
	const struct elf_file_info *info = elf_file_info(elf);
	struct file_range range = { 0 };

	if (text)
		return (struct file_range){ text->file_offset, text->size };
	for (size_t i = 0; i < info->nr_segments; i++)
		if (elf_segment_is_code(&info->segments[i]) &&
		    info->segments[i].file_size > range.size)
			range = (struct file_range){
				info->segments[i].file_offset,
				info->segments[i].file_size
			};
	return range;
}

/* Padding ends where a function starts, so a multiple of 16 is rarely in it. */
static struct error *measure_names(struct elf_file *elf, pid_t pid,
				   struct coverage *file)
{
	static const struct symbols_options opts = { 0 };
	CLEANUP(symbolizer_free_at) struct symbolizer *syms = NULL;
	struct file_range code = main_code(elf);
	uint64_t step = (code.size / NAME_PROBES / 16 + 1) * 16;
	const struct source_frame *frames;
	struct process_user user = { 0 };
	unsigned int probes = 0, named = 0;

	if (pid && !process_user_read(pid, &user))
		return error_new("process %d has exited", (int)pid);
	TRY(symbolizer_new(elf, &user, &opts, &syms));
	for (uint64_t at = -code.offset % 16;
	     at < code.size && probes < NAME_PROBES; at += step, probes++)
		named += symbolizer_find(syms, code.offset + at, &frames) > 0;
	file->named_share = probes ? (double)named / probes : 0;
	return NULL;
}

static struct error *measure(struct elf_file *elf, pid_t pid,
			     struct coverage *file)
{
	const struct elf_file_info *info = elf_file_info(elf);

	if (!elf_file_has_code(elf))
		return error_new(
			"%s has no code to run: give a program or a shared library",
			info->path);
	if (elf_machine_variant(info))
		return error_new("%s is %s code, which ehprof cannot unwind",
				 info->path, elf_machine_variant(info));
	file->isa = info->isa;
	snprintf(file->build_id, sizeof(file->build_id), "%s", info->build_id);
	TRY(measure_rules(elf, file));
	return measure_names(elf, pid, file);
}

struct error *coverages_add_file(struct coverages *all, const char *path)
{
	struct coverage file = { 0 };
	struct elf_file *elf;
	struct error *err;

	TRY(elf_file_from_path(path, &elf));
	err = measure(elf, 0, &file);
	elf_file_free(elf);
	if (err)
		return err;
	file.path = xstrdup(path);
	file.real_path = realpath(path, NULL);
	vec_push(&all->list, file);
	return NULL;
}

/* map_files reaches deleted files too, but only root may follow its links. */
static int open_mapped(pid_t pid, uint64_t start, uint64_t end,
		       const char *path, struct stat *status)
{
	AUTO_FREE char *link = xasprintf(
		"/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
	AUTO_FREE char *root = xasprintf("/proc/%d/root", pid);
	AUTO_CLOSE int handle = open(link, O_PATH | O_CLOEXEC);
	AUTO_FREE char *again = xasprintf("/proc/self/fd/%d", handle);
	AUTO_BUF struct buf resolved = { 0 };

	if (handle < 0)
		return open_in_root(root, path, status, &resolved);
	if (fstat(handle, status) || !S_ISREG(status->st_mode))
		return -1;
	return open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static void add_mapped(struct coverages *all, pid_t pid, uint64_t start,
		       uint64_t end, const char *path)
{
	struct coverage file = { .path = xstrdup(path),
				 .real_path = xstrdup(path) };
	struct elf_file *elf = NULL;
	struct stat status;
	int fd = open_mapped(pid, start, end, path, &status);
	struct error *err =
		fd < 0 ? error_new("cannot be read as a regular file") :
			 elf_file_from_fd(fd, status.st_size, path, &elf);

	if (!err)
		err = measure(elf, pid, &file);
	if (err)
		file.problem = xstrdup(err->message);
	error_free(err);
	elf_file_free(elf);
	vec_push(&all->list, file);
}

static bool is_listed(const struct coverages *all, const char *path)
{
	vec_for_each(file, &all->list)
		if (!strcmp(file->path, path))
			return true;
	return false;
}

static struct error *read_maps(pid_t pid, struct buf *maps)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/maps", pid);
	struct error *err = file_read(path, MAX_MAPS_BYTES, maps);
	int code = err ? err->code : 0;

	if (!err && !maps->size)
		return error_new(
			"pid %d runs no program: it is a kernel thread, or has ended",
			pid);
	if (code != ENOENT && code != EACCES && code != EPERM)
		return err;
	error_free(err);
	if (code == ENOENT)
		return error_new("there is no process with pid %d", pid);
	return error_new("pid %d belongs to another user: use sudo", pid);
}

struct error *coverages_add_process(struct coverages *all, pid_t pid)
{
	AUTO_BUF struct buf maps = { 0 };
	char *rest = NULL;

	TRY(read_maps(pid, &maps));
	for (char *line = strtok_r(maps.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		const char *path = strchr(line, '/');
		uint64_t start = strtoull(line, &line, 16);
		uint64_t end = *line ? strtoull(line + 1, &line, 16) : 0;

		/* What is left starts like " r-xp". */
		if (!path || strlen(line) < 4 || line[3] != 'x' ||
		    is_listed(all, path))
			continue;
		if (all->list.count == MAX_FILES)
			return error_new("pid %d maps more than %d files", pid,
					 MAX_FILES);
		add_mapped(all, pid, start, end, path);
	}
	return NULL;
}
