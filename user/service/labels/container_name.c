// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds containers' names in their runtimes' files, and asks no daemon. */
#include "service/labels/container_name.h"

#include <dirent.h>
#include <jansson.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/map.h"
#include "util/text.h"
#include "util/thread.h"

#define MAX_FILE_BYTES (2 << 20)
#define MAX_NAME_BYTES 255
#define SHORT_ID_DIGITS 12
/* How soon a new or changed name shows, and a dead container is forgotten. */
#define CACHE_LIFE_NS (120 * NS_PER_SECOND)
#define CACHE_ENTRIES 1024

DEFINE_CLEANUP(json_t *, json_decref)

/* NULL if there is none. Jansson's getters take NULL, and values of any type. */
static json_t *read_json(const char *path)
{
	AUTO_BUF struct buf text = { 0 };

	error_free(file_read(path, MAX_FILE_BYTES, &text));
	return json_loadb(buf_text(&text), text.size,
			  JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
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
	CLEANUP(json_decref_at) json_t *config = read_json(path);
	const char *name = json_string_value(json_object_get(config, "Name"));

	return name && *name == '/' ? xstrndup(name + 1, MAX_NAME_BYTES) : NULL;
}

static char *ask_podman(const char *root, const char *id)
{
	AUTO_FREE char *path = xasprintf(
		"%s/var/lib/containers/storage/overlay-containers/containers.json",
		root);
	CLEANUP(json_decref_at) json_t *list = read_json(path);

	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *each = json_array_get(list, i);
		const json_t *names = json_object_get(each, "names");
		const char *its_id =
			json_string_value(json_object_get(each, "id"));
		const char *name = json_string_value(json_array_get(names, 0));

		if (name && its_id && !strcmp(its_id, id))
			return xstrndup(name, MAX_NAME_BYTES);
	}
	return NULL;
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
