// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What is known of each sampled process. A process can change its name, its
 * executable and its control groups, so each sample gets the version of its time.
 */
#include "recorder/process_table.h"

#include "recorder/dso_cache.h"
#include "recorder/task_cgroups.h"
#include "runtimes/runtimes.h"
#include "util/clock.h"
#include "util/text.h"

/* A number for control groups that goes unseen this long may mean others now. */
#define CGROUPS_TRUST_NS (10 * NS_PER_SECOND)

struct process_version {
	struct process process;
	uint64_t hash, used_ns;
};

struct known_cgroups {
	uint64_t id;
	uint32_t set;
	char *text; /* NULL if unknown */
};

/* The text for a group of version 2, on a machine that has no other hierarchy. */
struct unified_cgroup {
	uint64_t used_ns;
	uint32_t set;
	char text[];
};

/* One program that one pid ran. */
struct kept_process {
	uint64_t used_ns;
	struct process_version *latest; /* that of the last sample */

	uint32_t executable_id;
	char *executable; /* NULL if unknown */
	/* Samples from before a move can arrive after those that followed it. */
	struct known_cgroups cgroups, earlier_cgroups;
};

/* Each of the next two returns true if it has learnt something new. */
static bool update_executable(struct process_table *table,
			      struct kept_process *kept, uint32_t id)
{
	const struct dso *dso;

	/* A task that exits has let go of its executable. */
	if (!id || id == kept->executable_id)
		return false;
	dso = dso_cache_get(table->dsos, id);
	kept->executable_id = id;
	free(kept->executable);
	kept->executable = dso->has_path ? xstrdup(dso->path) : NULL;
	return true;
}

static bool are_those_of(const struct known_cgroups *cgroups,
			 const struct ehprof_sample *sample)
{
	return cgroups->text && cgroups->set == sample->cgroup_set &&
	       cgroups->id == sample->cgroup_id;
}

/* Such a group has an id that is never used again, and cannot be renamed. */
static bool is_unified(const struct ehprof_sample *sample, const char *text)
{
	return sample->cgroup_id && text && text_starts_with(text, "0::");
}

static char *read_cgroups(struct process_table *table,
			  const struct ehprof_sample *sample)
{
	struct unified_cgroup *known =
		map_get(&table->unified_cgroups, sample->cgroup_id);
	char *text;

	if (known && known->set == sample->cgroup_set) {
		known->used_ns = table->dsos->now_ns;
		return xstrdup(known->text);
	}
	text = task_cgroups_read(table->dsos->backend, sample);
	if (!is_unified(sample, text))
		return text;
	free(known);
	known = xmalloc(sizeof(*known) + strlen(text) + 1);
	known->used_ns = table->dsos->now_ns;
	known->set = sample->cgroup_set;
	memcpy(known->text, text, strlen(text) + 1);
	map_put(&table->unified_cgroups, sample->cgroup_id, known);
	return text;
}

static bool update_cgroups(struct process_table *table,
			   struct kept_process *kept,
			   const struct ehprof_sample *sample)
{
	struct known_cgroups fresh = { sample->cgroup_id, sample->cgroup_set };
	bool same = are_those_of(&kept->cgroups, sample);

	if (!sample->cgroup_set ? kept->cgroups.text != NULL :
				  same && table->dsos->now_ns - kept->used_ns <
						  CGROUPS_TRUST_NS)
		return false;
	fresh.text = read_cgroups(table, sample);
	if (!fresh.text && same)
		return false;
	if (!fresh.text && are_those_of(&kept->earlier_cgroups, sample))
		fresh.text = TAKE(kept->earlier_cgroups.text);
	if (kept->cgroups.text) {
		free(kept->earlier_cgroups.text);
		kept->earlier_cgroups = kept->cgroups;
	}
	kept->cgroups = fresh;
	return true;
}

static bool is_same(const struct map_slot *slot, const void *wanted)
{
	const struct process_version *version = slot->pointer;
	const struct process *a = &version->process, *b = wanted;

	return a->pid == b->pid && a->exec_id == b->exec_id &&
	       a->executable_unknown == b->executable_unknown &&
	       a->cgroups_unknown == b->cgroups_unknown &&
	       !strcmp(a->comm, b->comm) &&
	       !strcmp(a->executable, b->executable) &&
	       !strcmp(a->cgroups, b->cgroups);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return hash_bytes(text, strlen(text), seed);
}

static uint64_t key_of(pid_t pid, uint32_t exec_id)
{
	return (uint64_t)pid << 32 | exec_id;
}

static struct process_version *find_version(struct process_table *table,
					    const struct process *process)
{
	uint64_t hash = key_of(process->pid, process->exec_id);
	struct process_version *version;
	struct map_slot *slot;

	hash = hash_text(process->comm, hash);
	hash = hash_text(process->executable, hash);
	hash = hash_text(process->cgroups, hash);
	slot = map_find(&table->versions, hash, is_same, process);
	if (slot)
		return slot->pointer;
	version = xcalloc(1, sizeof(*version));
	version->hash = hash;
	version->process = *process;
	version->process.executable = xstrdup(process->executable);
	version->process.cgroups = xstrdup(process->cgroups);
	map_add(&table->versions, hash)->pointer = version;
	return version;
}

static struct kept_process *find_process(struct process_table *table,
					 const struct ehprof_sample *sample)
{
	uint64_t key = key_of((pid_t)sample->pid, sample->exec_id);
	struct kept_process *kept = map_get(&table->processes, key);

	if (!kept) {
		kept = xcalloc(1, sizeof(*kept));
		map_put(&table->processes, key, kept);
	}
	return kept;
}

const struct process *process_table_get(struct process_table *table,
					const struct ehprof_sample *sample)
{
	bool kernel_thread = sample->record.flags & EHPROF_SAMPLE_KERNEL_THREAD;
	bool described = table->describe && !kernel_thread;
	struct kept_process *kept = find_process(table, sample);
	bool changed = !kept->latest ||
		       strncmp(kept->latest->process.comm, sample->process_comm,
			       sizeof(sample->process_comm) - 1) != 0;

	if (described) {
		changed |= update_executable(table, kept, sample->executable);
		changed |= update_cgroups(table, kept, sample);
	}
	if (changed) {
		struct process process = {
			.pid = (pid_t)sample->pid,
			.parent_pid = (pid_t)sample->parent_pid,
			.exec_id = sample->exec_id,
			.kernel_thread = kernel_thread,
			.executable = kept->executable ?: "",
			.cgroups = kept->cgroups.text ?: "",
			.executable_unknown = described && !kept->executable,
			.cgroups_unknown = described && !kept->cgroups.text,
		};

		text_copy(process.comm, sizeof(process.comm),
			  sample->process_comm, sizeof(sample->process_comm));
		kept->latest = find_version(table, &process);
	}
	kept->used_ns = kept->latest->used_ns = table->dsos->now_ns;
	return &kept->latest->process;
}

static void sweep_versions(struct process_table *table, uint64_t horizon_ns)
{
	AUTO_VEC VEC(struct process_version *) gone = { 0 };

	map_for_each(slot, &table->versions)
		if (((struct process_version *)slot->pointer)->used_ns <
		    horizon_ns)
			vec_push(&gone, slot->pointer);
	vec_for_each(each, &gone) {
		struct process_version *version = *each;

		map_remove_slot(&table->versions,
				map_find(&table->versions, version->hash,
					 is_same, &version->process));
		free(version->process.executable);
		free(version->process.cgroups);
		free(version);
	}
	if (!table->versions.count)
		map_free(&table->versions);
}

static void sweep_cgroups(struct process_table *table, uint64_t horizon_ns)
{
	AUTO_VEC VEC(uint64_t) gone = { 0 };

	map_for_each(slot, &table->unified_cgroups) {
		if (((struct unified_cgroup *)slot->pointer)->used_ns >=
		    horizon_ns)
			continue;
		free(slot->pointer);
		vec_push(&gone, slot->key);
	}
	vec_for_each(id, &gone)
		map_remove(&table->unified_cgroups, *id);
	if (!table->unified_cgroups.count)
		map_free(&table->unified_cgroups);
}

/* A process and its latest version were last used together, so both expire at once. */
void process_table_sweep(struct process_table *table, uint64_t horizon_ns)
{
	AUTO_VEC VEC(uint64_t) gone = { 0 };

	/* The horizon stands still for the whole of an interval. */
	if (horizon_ns == table->swept_for_ns)
		return;
	table->swept_for_ns = horizon_ns;
	map_for_each(slot, &table->processes) {
		struct kept_process *kept = slot->pointer;

		if (kept->used_ns >= horizon_ns)
			continue;
		runtimes_forget_process(table->runtimes,
					kept->latest->process.pid,
					kept->latest->process.exec_id);
		free(kept->executable);
		free(kept->cgroups.text);
		free(kept->earlier_cgroups.text);
		free(kept);
		vec_push(&gone, slot->key);
	}
	vec_for_each(key, &gone)
		map_remove(&table->processes, *key);
	if (!table->processes.count)
		map_free(&table->processes);
	sweep_versions(table, horizon_ns);
	sweep_cgroups(table, horizon_ns);
}
