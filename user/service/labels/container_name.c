// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds containers' names in their runtimes' files, and asks no daemon. */
#include "service/labels/container_name.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/map.h"
#include "util/text.h"
#include "util/thread.h"

#define MAX_FILE_BYTES (1 << 20)
#define MAX_NAME_BYTES 255
#define SHORT_ID_DIGITS 12
/* How soon a new or changed name shows, and a dead container is forgotten. */
#define CACHE_LIFE_NS (120 * NS_PER_SECOND)
#define CACHE_ENTRIES 1024

/* The rest of the JSON string that @before opens in a file. */
static char *string_after(const char *path, const char *before)
{
	AUTO_BUF struct buf text = { 0 };
	const char *start;

	error_free(file_read(path, MAX_FILE_BYTES, &text));
	start = strstr(buf_text(&text), before);
	if (!start)
		return NULL;
	start += strlen(before);
	return xstrndup(start, MIN(strcspn(start, "\""), MAX_NAME_BYTES));
}

/* The kubelet links POD_NAMESPACE_CONTAINER-ID.log for each container. */
static char *ask_kubelet(const char *root, const char *id)
{
	AUTO_FREE char *path = xasprintf("%s/var/log/containers", root);
	AUTO_FREE char *tail = xasprintf("-%s.log", id);
	DIR *folder = opendir(path);
	char *name = NULL;

	if (!folder)
		return NULL;
	for (const struct dirent *entry; !name && (entry = readdir(folder));) {
		const char *start = strchr(entry->d_name, '_');

		if (!start || !text_ends_with(start, tail))
			continue;
		name = xstrndup(start + 1, strlen(start + 1) - strlen(tail));
		if (strchr(name, '_'))
			*strchr(name, '_') = '/';
	}
	closedir(folder);
	return name;
}

static char *ask_docker(const char *root, const char *id)
{
	AUTO_FREE char *path = xasprintf(
		"%s/var/lib/docker/containers/%s/config.v2.json", root, id);

	return string_after(path, "\"Name\":\"/");
}

static char *ask_podman(const char *root, const char *id)
{
	AUTO_FREE char *path = xasprintf(
		"%s/var/lib/containers/storage/overlay-containers/containers.json",
		root);
	AUTO_FREE char *before = xasprintf("\"id\":\"%s\",\"names\":[\"", id);

	return string_after(path, before);
}

char *container_name_look_up(const char *root, const char *id)
{
	return ask_kubelet(root, id)	    ?:
		       ask_docker(root, id) ?:
					      ask_podman(root, id);
}

char *container_name(const char *id)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct map cache;
	static uint64_t expiry_ns;
	LOCKED(&lock);
	uint64_t key = hash_bytes(id, strlen(id), 0);
	char *name;

	if (clock_monotonic_ns() > expiry_ns || cache.count >= CACHE_ENTRIES) {
		map_for_each(slot, &cache)
			free(slot->pointer);
		map_free(&cache);
		expiry_ns = clock_monotonic_ns() + CACHE_LIFE_NS;
	}
	name = map_get(&cache, key);
	if (!name) {
		name = container_name_look_up("", id) ?:
			       xstrndup(id, SHORT_ID_DIGITS);
		map_put(&cache, key, name);
	}
	return xstrdup(name);
}
