// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums a view by process, thread, binary or label. */
#include "profile/groups.h"

#include "profile/events.h"
#include "util/text.h"

static const char lost_text[] = "[lost]", none_text[] = "[none]";

struct finder {
	group_list *groups;
	const struct view *view;
	enum group_kind kind;
	const char *label;
	bool root_is_name; /* as in folded text */
	struct group wanted;
	struct map index; /* from a hash to an index in groups, plus one */
	struct map pids; /* the pairs of a program and a pid that were seen */
};

uint32_t sample_process_name(const struct profile *profile,
			     const struct profile_sample *sample)
{
	const struct profile_label *label =
		profile_find_label(profile, sample, LABEL_PROCESS);

	if (!label || !label->text)
		label = frame_names_root_label(profile, sample);
	return label ? label->text : 0;
}

int64_t sample_id(const struct profile *profile,
		  const struct profile_sample *sample, const char *key)
{
	const struct profile_label *label =
		profile_find_label(profile, sample, key);

	return label && !label->text ? label->number : NO_ID;
}

/* Equal strings of one profile have one address. */
static bool is_wanted(const struct map_slot *slot, const void *context)
{
	const struct finder *finder = context;
	const struct group *group = &finder->groups->items[slot->number - 1];

	return group->text == finder->wanted.text &&
	       group->number == finder->wanted.number &&
	       (finder->kind == GROUP_PROGRAM ||
		group->pid == finder->wanted.pid);
}

static struct group *find_group(struct finder *finder, const char *text,
				int64_t pid, int64_t number)
{
	uint64_t hash =
		hash_mix(hash_mix(0, (uintptr_t)text), (uint64_t)number);
	struct map_slot *slot;

	finder->wanted = (struct group){
		.text = text,
		.pid = pid,
		.number = number,
		.is_rest = text == lost_text || text == none_text,
	};
	if (finder->kind != GROUP_PROGRAM)
		hash = hash_mix(hash, (uint64_t)pid);
	slot = map_slot_for(&finder->index, hash, is_wanted, finder);
	if (!slot->number) {
		vec_push(finder->groups, finder->wanted);
		slot->number = finder->groups->count;
	}
	hash = (uint64_t)slot->number << 32 | (uint32_t)pid;
	if (pid != NO_ID && !map_get_number(&finder->pids, hash)) {
		map_put_number(&finder->pids, hash, 1);
		finder->groups->items[slot->number - 1].nr_pids++;
	}
	return &finder->groups->items[slot->number - 1];
}

static struct group *find_rest(struct finder *finder, const char *text)
{
	return find_group(finder, text, NO_ID, NO_ID);
}

static void add_to(struct group *group, const struct view *view, size_t sample,
		   bool is_self)
{
	int64_t value = profile_value(view->profile, sample, view->value);
	int64_t base = view_base(view, sample);

	if (group->last_sample == sample + 1)
		return;
	group->last_sample = sample + 1;
	group->sums.total += value;
	group->sums.base_total += base;
	group->sums.self += is_self ? value : 0;
	group->sums.base_self += is_self ? base : 0;
}

static struct group *group_by_label(struct finder *finder,
				    const struct profile_sample *sample)
{
	const struct profile *profile = finder->view->profile;
	const struct profile_label *label =
		profile_find_label(profile, sample, finder->label);

	if (!label)
		return find_rest(finder, none_text);
	if (!label->text)
		return find_group(finder, NULL, NO_ID, label->number);
	return find_group(finder, profile_string(profile, label->text), NO_ID,
			  NO_ID);
}

static struct group *group_by_task(struct finder *finder,
				   const struct profile_sample *sample)
{
	const struct profile *profile = finder->view->profile;
	uint32_t name = sample_process_name(profile, sample);
	int64_t pid = NO_ID, tid = NO_ID;

	if (!finder->view->compared)
		pid = sample_id(profile, sample, LABEL_PID);
	if (finder->kind == GROUP_THREAD) {
		const struct profile_label *comm =
			profile_find_label(profile, sample, LABEL_COMM);

		name = comm ? comm->text : 0;
		if (!finder->view->compared)
			tid = sample_id(profile, sample, LABEL_TID);
	}
	if (finder->root_is_name && !sample->nr_labels && sample->nr_frames)
		name = location_function_name(
			profile,
			profile_frames(profile, sample)[sample->nr_frames - 1]);
	if (!name && pid == NO_ID && tid == NO_ID)
		return find_rest(finder, none_text);
	return find_group(finder, profile_string(profile, name), pid, tid);
}

/* The kernel's mapping is named after the symbol that its addresses count from. */
static const char *binary_name(const struct profile *profile, uint32_t file)
{
	static const char kernel[] = MAPPING_KERNEL;
	const char *name = profile_string(profile, file);

	return text_starts_with(name, kernel) ? kernel : name;
}

/* The binary of the leaf gets the amount as its own. */
static void add_to_binaries(struct finder *finder, size_t index)
{
	const struct profile *profile = finder->view->profile;
	const struct profile_sample *sample = &profile->samples.items[index];
	const uint32_t *frames = profile_frames(profile, sample);
	bool is_leaf = true;

	for (uint32_t i = 0; i < sample->nr_frames; i++) {
		const struct profile_location *at =
			&profile->locations.items[frames[i]];
		uint32_t file = profile->mappings.items[at->mapping].file;

		if (file)
			add_to(find_group(finder, binary_name(profile, file),
					  NO_ID, NO_ID),
			       finder->view, index, is_leaf);
		else if (is_leaf)
			add_to(find_rest(finder, none_text), finder->view,
			       index, true);
		is_leaf = false;
	}
	if (is_leaf)
		add_to(find_rest(finder, none_text), finder->view, index, true);
}

static void add_sample(struct finder *finder, size_t index)
{
	const struct view *view = finder->view;
	const struct profile_sample *sample =
		&view->profile->samples.items[index];

	if (profile_loss(view->profile, sample))
		add_to(find_rest(finder, lost_text), view, index, true);
	else if (WITH_ANALYSIS && finder->kind == GROUP_BINARY)
		add_to_binaries(finder, index);
	else if (WITH_ANALYSIS && finder->kind == GROUP_LABEL)
		add_to(group_by_label(finder, sample), view, index, true);
	else
		add_to(group_by_task(finder, sample), view, index, true);
}

static int compare_groups(const struct group *a, const struct group *b,
			  enum totals_order order)
{
	int by_amount = totals_compare(&a->sums, &b->sums, order);

	if (by_amount)
		return by_amount;
	if (a->text != b->text)
		return strcmp(a->text ?: "", b->text ?: "");
	return COMPARE(a->pid, b->pid) ?: COMPARE(a->number, b->number);
}

static int by_self(const void *one, const void *other)
{
	return compare_groups(one, other, BY_SELF);
}

static int by_total(const void *one, const void *other)
{
	return compare_groups(one, other, BY_TOTAL);
}

void groups_find(group_list *groups, const struct view *view,
		 enum group_kind kind, const char *label,
		 enum totals_order order)
{
	struct finder finder = { groups, view, kind, label,
				 kind != GROUP_PROGRAM &&
					 profile_has_no_event(view->profile) };
	size_t kept = 0;

	for (size_t i = 0; i < view->profile->samples.count; i++)
		add_sample(&finder, i);
	map_free(&finder.index);
	map_free(&finder.pids);
	vec_for_each(group, groups) {
		struct total *sums = &group->sums;

		sums->base_self = view_scale_base(view, sums->base_self);
		sums->base_total = view_scale_base(view, sums->base_total);
		if (sums->self || sums->total || sums->base_total)
			groups->items[kept++] = *group;
	}
	groups->count = kept;
	vec_sort(groups, order == BY_SELF ? by_self : by_total);
}
