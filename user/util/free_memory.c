// SPDX-License-Identifier: GPL-2.0-or-later
/* How much memory this process can take before something is killed. */
#include "util/free_memory.h"

#include <stdio.h>
#include <sys/sysinfo.h>

#include "util/file.h"
#include "util/text.h"

#define MAX_FILE_BYTES 65536
#define UNKNOWN UINT64_MAX
#define PINNED_SLAB_KIB 8192
/* Asking would cost more than this does. */
#define ALWAYS_SPARED (256U << 10)
#define NEVER_SPARED (1U << 20)

/* The files of one version of the memory controller. */
struct controller {
	bool is_unified;
	const char *limits[2], *usage;
	const char *active_cache, *inactive_cache; /* lines of memory.stat */
};

static const struct controller controllers[] = {
	{ .is_unified = true,
	  /* Past the second, the process is throttled to a crawl. */
	  .limits = { "memory.max", "memory.high" },
	  .usage = "memory.current",
	  .active_cache = "\nactive_file ",
	  .inactive_cache = "\ninactive_file " },
	{ .limits = { "memory.limit_in_bytes" },
	  .usage = "memory.usage_in_bytes",
	  .active_cache = "\ntotal_active_file ",
	  .inactive_cache = "\ntotal_inactive_file " },
};

/* With a newline in front, so that the first line is found like any other. */
static char *read_lines(const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	struct buf text = { 0 };

	buf_add_char(&text, '\n');
	error_free(file_read(path, MAX_FILE_BYTES, &text));
	return buf_take(&text);
}

static uint64_t number_after(const char *text, const char *label,
			     uint64_t otherwise)
{
	const char *at = strstr(text, label);
	uint64_t number;
	char *end;

	if (!at)
		return otherwise;
	at += strlen(label);
	number = strtoull(at, &end, 10);
	return end == at ? otherwise : number;
}

static uint64_t read_number(const char *folder, const char *name)
{
	AUTO_FREE char *text = read_lines(folder, name);

	return number_after(text, "\n", UNKNOWN);
}

static uint64_t free_in_machine(const char *root)
{
	AUTO_FREE char *text = read_lines(root, "proc/meminfo");
	uint64_t kib = number_after(text, "\nMemAvailable:", UNKNOWN);
	struct sysinfo info;

	/* The kernel counts most reclaimable slab, though it needs some itself. */
	if (kib != UNKNOWN) {
		uint64_t slab = number_after(text, "\nSReclaimable:", 0);

		return (kib - MIN(MIN(slab, PINNED_SLAB_KIB), kib / 2)) << 10;
	}
	/* Before Linux 3.14. Some of the cache holds the code that is running. */
	kib = number_after(text, "\nMemFree:", UNKNOWN);
	if (kib != UNKNOWN)
		return (kib + number_after(text, "\nInactive(file):", 0) +
			number_after(text, "\nActive(file):", 0) / 2)
		       << 10;
	if (sysinfo(&info))
		return UNKNOWN;
	return ((uint64_t)info.freeram + info.bufferram) * info.mem_unit;
}

static uint64_t free_in_cgroup(const struct controller *controller,
			       const char *folder)
{
	uint64_t limit = UNKNOWN, used, cached;
	AUTO_FREE char *stat = NULL;

	for (size_t i = 0; i < 2 && controller->limits[i]; i++) {
		uint64_t each = read_number(folder, controller->limits[i]);

		limit = MIN(limit, each);
	}
	/* Version 1 has a huge number for no limit. */
	if (limit >= 1ULL << 62)
		return UNKNOWN;
	used = read_number(folder, controller->usage);
	if (used == UNKNOWN)
		return limit;
	stat = read_lines(folder, "memory.stat");
	cached = number_after(stat, controller->inactive_cache, 0) +
		 number_after(stat, controller->active_cache, 0) / 2;
	used -= MIN(used, cached);
	return limit - MIN(limit, used);
}

static bool lists_memory(const char *list)
{
	AUTO_FREE char *padded = xasprintf(",%s,", list);

	return strstr(padded, ",memory,");
}

/* Each line is "NUMBER:CONTROLLERS:PATH". */
static char *own_cgroup(const struct controller *controller, const char *root)
{
	AUTO_FREE char *text = read_lines(root, "proc/self/cgroup");
	char *rest = text, *line;

	while ((line = strsep(&rest, "\n"))) {
		const char *names;

		strsep(&line, ":");
		names = strsep(&line, ":");
		if (line &&
		    (controller->is_unified ? !*names : lists_memory(names)))
			return xstrdup(line);
	}
	return NULL;
}

/*
 * @line is "ID PARENT DEVICE TOP FOLDER ... - TYPE SOURCE OPTIONS". In a
 * container, TOP may be the container's own cgroup.
 */
static char *folder_in_mount(const struct controller *controller, char *line,
			     const char *cgroup, size_t *top_length)
{
	const char *type = strstr(line, " - "), *top = NULL, *folder = NULL;

	line[strcspn(line, "\n")] = '\0';
	if (!type || !(controller->is_unified ?
			       text_starts_with(type, " - cgroup2 ") :
			       text_starts_with(type, " - cgroup ") &&
				       lists_memory(strrchr(type, ' ') + 1)))
		return NULL;
	for (int i = 0; i < 5; i++) {
		top = folder;
		folder = strsep(&line, " ");
	}
	if (!top || !folder || !text_starts_with(cgroup, top))
		return NULL;
	*top_length = strlen(folder);
	return xasprintf("%s%s", folder, cgroup + (top[1] ? strlen(top) : 0));
}

static char *find_folder(const struct controller *controller, const char *root,
			 size_t *top_length)
{
	AUTO_FREE char *path = xasprintf("%s/proc/self/mountinfo", root);
	AUTO_FREE char *cgroup = own_cgroup(controller, root);
	FILE *mounts = cgroup ? fopen(path, "re") : NULL;
	AUTO_FREE char *line = NULL;
	char *folder = NULL;
	size_t room = 0;

	if (!mounts)
		return NULL;
	while (!folder && getline(&line, &room, mounts) > 0)
		folder = folder_in_mount(controller, line, cgroup, top_length);
	fclose(mounts);
	return folder;
}

/* A limit on any cgroup above holds too. */
static uint64_t free_in_cgroups(const struct controller *controller,
				const char *root)
{
	size_t top_length = 0;
	AUTO_FREE char *folder = find_folder(controller, root, &top_length);
	uint64_t least = UNKNOWN;

	while (folder) {
		AUTO_FREE char *path = xasprintf("%s%s", root, folder);
		uint64_t left = free_in_cgroup(controller, path);
		char *slash = strrchr(folder + top_length, '/');

		least = MIN(least, left);
		if (!slash)
			break;
		*slash = '\0';
	}
	return least;
}

uint64_t free_memory_under(const char *root)
{
	uint64_t least = free_in_machine(root);

	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++) {
		uint64_t left = free_in_cgroups(&controllers[i], root);

		least = MIN(least, left);
	}
	return least;
}

uint64_t free_memory_bytes(void)
{
	return free_memory_under("");
}

bool free_memory_spares(uint64_t bytes)
{
	return bytes <= ALWAYS_SPARED ||
	       bytes + NEVER_SPARED <= free_memory_bytes() / 2;
}
