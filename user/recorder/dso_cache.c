// SPDX-License-Identifier: GPL-2.0-or-later
/* The reader's table of DSOs, and how long each is kept. */
#include "recorder/dso_cache.h"

#include <sys/eventfd.h>

#include "util/clock.h"
#include "util/text.h"

/* These are short of the module's limits, so that it always has a slot to spare. */
#define MAX_REGISTERED (EHPROF_MAX_DSOS * 3 / 4)
#define MAX_PER_USER (EHPROF_MAX_DSOS * 3 / 8)

#define UNUSED_NS (120 * NS_PER_SECOND)

static size_t table_bytes(const struct unwind_table *table)
{
	return table->size + table->nr_entries * sizeof(*table->index);
}

void dso_cache_drop_tables(struct dso_cache *cache, struct dso *dso)
{
	vec_for_each(kept, &dso->tables) {
		cache->table_bytes -= table_bytes(kept->table);
		free(kept->table);
	}
	vec_free(&dso->tables);
}

void dso_cache_release(struct dso_cache *cache, struct dso *dso)
{
	if (dso->released)
		return;
	dso->released = true;
	cache->nr_registered--;
	cache->backend->ops->release_dso(cache->backend, dso->id);
}

/* A user with too many DSOs loses one of their own. */
static void make_room(struct dso_cache *cache, uint32_t uid)
{
	struct dso *oldest = NULL, *oldest_own = NULL;
	size_t own = 0;

	if (cache->nr_registered < MAX_PER_USER)
		return;
	vec_for_each(each, &cache->registered) {
		struct dso *dso = *each;

		if (dso->released)
			continue;
		if (!oldest || dso->used_ns < oldest->used_ns)
			oldest = dso;
		if (dso->user.uid != uid)
			continue;
		own++;
		if (!oldest_own || dso->used_ns < oldest_own->used_ns)
			oldest_own = dso;
	}
	if (uid && own >= MAX_PER_USER)
		dso_cache_release(cache, oldest_own);
	else if (oldest && cache->nr_registered >= MAX_REGISTERED)
		dso_cache_release(cache, oldest);
}

static char *path_of(struct ehprof_dso_info *info)
{
	static const char deleted[] = " (deleted)";

	info->path[sizeof(info->path) - 1] = '\0';
	if (info->kind == EHPROF_DSO_VDSO)
		return xstrdup("[vdso]");
	if (text_ends_with(info->path, deleted))
		info->path[strlen(info->path) - strlen(deleted)] = '\0';
	return xstrdup(*info->path ? info->path : "unknown");
}

static struct dso *add(struct dso_cache *cache, uint32_t id)
{
	struct dso *dso = xcalloc(1, sizeof(*dso));
	struct ehprof_dso_info info = { .id = id };

	dso->released =
		cache->backend->ops->describe_dso(cache->backend, &info);
	dso->failed = dso->released;
	dso->id = id;
	dso->kind = info.kind;
	dso->isa = info.isa;
	dso->user.uid = info.uid;
	dso->user.gid = info.gid;
	dso->device = info.device;
	dso->user.pid = (pid_t)info.pid;
	dso->size = info.size;
	dso->mapped_offset = info.offset;
	dso->protection = info.protection;
	dso->has_path = *info.path;
	dso->path = path_of(&info);
	if (!dso->released) {
		make_room(cache, dso->user.uid);
		cache->nr_registered++;
		vec_push(&cache->registered, dso);
	}
	map_put(&cache->by_id, id, dso);
	return dso;
}

struct dso *dso_cache_get(struct dso_cache *cache, uint32_t id)
{
	struct dso *dso = map_get(&cache->by_id, id);

	if (!dso)
		dso = add(cache, id);
	dso->used_ns = cache->now_ns;
	return dso;
}

struct dso *dso_cache_use_address(struct dso_cache *cache, uint64_t frame)
{
	struct dso *dso = dso_cache_get(cache, EHPROF_FRAME_ID(frame));
	uint64_t offset = EHPROF_FRAME_OFFSET(frame);
	struct symbolized_address *address = map_get(&dso->addresses, offset);

	if (address)
		address->used_ns = cache->now_ns;
	if (address || dso->failed)
		return NULL;
	address = xcalloc(1, sizeof(*address));
	address->used_ns = cache->now_ns;
	map_put(&dso->addresses, offset, address);
	cache->nr_addresses += !dso->released;
	dso->nr_counted_addresses += !dso->released;
	return dso;
}

struct dso *dso_cache_use_leaf(struct dso_cache *cache, uint64_t frame)
{
	struct dso *dso = dso_cache_get(cache, EHPROF_FRAME_ID(frame));
	struct function_span *span =
		function_spans_find(&dso->spans, EHPROF_FRAME_OFFSET(frame));

	if (!span)
		return dso_cache_use_address(cache, frame);
	span->used_ns = cache->now_ns;
	return NULL;
}

static size_t tables_below(const struct dso *dso, uint64_t file_offset)
{
	return vec_count_while(kept, &dso->tables,
			       kept->table->end <= file_offset);
}

struct cached_table *dso_cache_find_table(struct dso *dso, uint64_t offset)
{
	size_t at = tables_below(dso, offset - dso->offset_bias);

	if (at == dso->tables.count ||
	    dso->tables.items[at].table->start > offset - dso->offset_bias)
		return NULL;
	return &dso->tables.items[at];
}

void dso_cache_announce(struct dso_cache *cache)
{
	cache->nr_announced++;
	eventfd_write(cache->wake_fd, 1);
}

void dso_cache_keep_table(struct dso_cache *cache, struct dso *dso,
			  struct unwind_table *table)
{
	size_t at = tables_below(dso, table->start);
	struct cached_table *kept;

	vec_reserve(&dso->tables, 1);
	kept = &dso->tables.items[at];
	if (at < dso->tables.count && kept->table->start < table->end) {
		cache->table_bytes -= table_bytes(kept->table);
		free(kept->table);
	} else {
		memmove(kept + 1, kept,
			(dso->tables.count++ - at) * sizeof(*kept));
	}
	*kept = (struct cached_table){ table, clock_monotonic_ns() };
	cache->table_bytes += table_bytes(table);
	dso_cache_announce(cache);
}

void dso_free_address(const struct dso *dso, struct symbolized_address *address)
{
	dso_free_unless_packed(dso, address->frames);
	dso_free_unless_packed(dso, address);
}

static void free_dso(struct dso_cache *cache, struct dso *dso)
{
	map_for_each(slot, &dso->addresses)
		dso_free_address(dso, slot->pointer);
	map_for_each(slot, &dso->strings)
		dso_free_unless_packed(dso, slot->pointer);
	free(dso->packed);
	dso_cache_drop_tables(cache, dso);
	map_free(&dso->addresses);
	map_free(&dso->strings);
	vec_free(&dso->spans);
	vec_free(&dso->segments);
	vec_free(&dso->needed.names);
#if WITH_WALKERS
	free(dso->walked_code);
#endif
	free(dso->unpacked);
	free(dso->path);
	free(dso);
}

void dso_cache_release_unused(struct dso_cache *cache, uint64_t horizon_ns)
{
	size_t kept = 0;

	vec_for_each(each, &cache->registered) {
		struct dso *dso = *each;

		if ((dso->used_ns < horizon_ns &&
		     dso->used_ns + UNUSED_NS < cache->now_ns) ||
		    (dso->retry_ns && dso->retry_ns < cache->now_ns))
			dso_cache_release(cache, dso);
		if (dso->released)
			cache->nr_addresses -= dso->nr_counted_addresses;
		else
			cache->registered.items[kept++] = dso;
	}
	cache->registered.count = kept;
}

struct unused_address {
	uint64_t used_ns, offset;
	struct dso *dso;
};

static int least_recent_first(const void *a, const void *b)
{
	return COMPARE(((const struct unused_address *)a)->used_ns,
		       ((const struct unused_address *)b)->used_ns);
}

/*
 * Forgets the addresses that have gone unsampled longest. One that no interval
 * holds is in no job either, unless that job is older than the intervals.
 */
void dso_cache_prune_addresses(struct dso_cache *cache, uint64_t horizon_ns)
{
	AUTO_VEC VEC(struct unused_address) unused = { 0 };

	if (cache->nr_addresses <= cache->limits->addresses ||
	    horizon_ns == cache->pruned_for_ns)
		return;
	cache->pruned_for_ns = horizon_ns;
	vec_for_each(each, &cache->registered) {
		uint64_t before_ns =
			MIN(horizon_ns, (*each)->pending_ns ?: UINT64_MAX);

		map_for_each(slot, &(*each)->addresses) {
			const struct symbolized_address *address =
				slot->pointer;

			if (address->used_ns < before_ns)
				vec_push(&unused, { address->used_ns, slot->key,
						    *each });
		}
	}
	vec_sort(&unused, least_recent_first);
	vec_for_each(address, &unused) {
		if (cache->nr_addresses <= cache->limits->addresses / 4 * 3)
			break;
		dso_free_address(address->dso, map_get(&address->dso->addresses,
						       address->offset));
		map_remove(&address->dso->addresses, address->offset);
		address->dso->nr_counted_addresses--;
		cache->nr_addresses--;
	}
}

void dso_cache_remove(struct dso_cache *cache, struct dso *dso)
{
	map_remove(&cache->by_id, dso->id);
	free_dso(cache, dso);
}

void dso_cache_free(struct dso_cache *cache)
{
	map_for_each(slot, &cache->by_id)
		free_dso(cache, slot->pointer);
	map_free(&cache->by_id);
	vec_free(&cache->registered);
}
