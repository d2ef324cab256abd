// SPDX-License-Identifier: GPL-2.0-or-later
/* Sorts a profile's times by thread. */
#include "formats/firefox_tracks.h"

#include "profile/events.h"
#include "profile/groups.h"
#include "profile/sample_times.h"

/* Above any id that Linux gives. */
#define FIRST_MADE_UP_ID (1 << 23)

void tracks_free(struct tracks *tracks)
{
	vec_free(&tracks->list);
	vec_free(&tracks->entries);
}

/* Viewers take no id of 0, which the idle task has. */
static int64_t id_or(int64_t id, int64_t other)
{
	return id > 0 && id < FIRST_MADE_UP_ID ? id : other;
}

/* @index leads from the two ids to an index, plus one. */
static uint32_t find_track(struct tracks *tracks, struct map *index,
			   const struct profile *profile,
			   const struct profile_sample *sample)
{
	const struct profile_label *root =
		frame_names_root_label(profile, sample);
	uint32_t process = sample_process_name(profile, sample);
	int64_t tid = id_or(sample_id(profile, sample, LABEL_TID), 0);
	struct track track = {
		.name = root ? profile_string(profile, root->text) : "unknown",
		.process = process ? profile_string(profile, process) :
				     "unknown",
		.pid = id_or(sample_id(profile, sample, LABEL_PID),
			     tid ?: FIRST_MADE_UP_ID + 1 + process),
	};
	uint64_t key;

	track.tid = tid ?: track.pid;
	if (profile_loss(profile, sample))
		track = (struct track){ "[lost]", "[lost]", FIRST_MADE_UP_ID,
					FIRST_MADE_UP_ID };
	key = (uint64_t)track.pid << 32 | (uint64_t)track.tid;
	if (!map_get_number(index, key)) {
		vec_push(&tracks->list, track);
		map_put_number(index, key, tracks->list.count);
	}
	/* A thread starts with its parent's name, so a later one is better. */
	tracks->list.items[map_get_number(index, key) - 1] = track;
	return (uint32_t)map_get_number(index, key) - 1;
}

static struct error *add_entries(struct tracks *tracks, const struct view *view,
				 uint32_t track, uint32_t index)
{
	const struct profile *profile = view->profile;
	const struct profile_sample *sample = &profile->samples.items[index];
	bool has_bars = profile->time_step_ns <= PROFILE_FINEST_STEP_NS &&
			!sample_is_awake(profile, sample);
	struct track_entry rest = {
		.count = profile_value(profile, index, 0),
		.value = profile_value(profile, index, view->value),
		.track = track,
		.sample = index,
	};

	for_each_time(time, profile, sample)
	{
		const int64_t *values = profile_time_values(profile, time);
		int64_t length_ns = profile_wait_length(profile, time);

		vec_push(&tracks->entries,
			 { MAX(time->offset_ns - length_ns, 0),
			   has_bars ? length_ns : 0, values[0],
			   values[view->value], track, index });
		rest.count -= values[0];
		rest.value -= values[view->value];
	}
	if (!rest.value)
		return NULL;
	if (!profile_loss(profile, sample))
		return error_new(
			"a timeline needs each sample's time, which %s: use a pprof file from this version of ehprof, or perf script's output",
			profile->times.count ? "some of these profiles lack" :
					       "the profile lacks");
	vec_push(&tracks->entries, rest);
	return NULL;
}

static int compare_entries(const void *one, const void *other)
{
	const struct track_entry *a = one, *b = other;

	if (a->track != b->track)
		return COMPARE(a->track, b->track);
	return COMPARE(a->offset_ns, b->offset_ns) ?:
		       COMPARE(a->sample, b->sample);
}

/* Entries of one coarse step would hide each other, so they share it out. */
static void spread_entries(struct track_entry *first, size_t count,
			   int64_t step_ns)
{
	for (size_t at = 0, end; at < count; at = end) {
		int64_t start_ns = first[at].offset_ns, room_ns = step_ns;

		for (end = at; end < count && first[end].offset_ns == start_ns;)
			end++;
		if (end < count)
			room_ns = MIN(room_ns, first[end].offset_ns - start_ns);
		for (size_t i = at; i < end; i++)
			first[i].offset_ns += room_ns / (int64_t)(end - at) *
					      (int64_t)(i - at);
	}
}

struct error *tracks_init(struct tracks *tracks, const struct view *view)
{
	const struct profile *profile = view->profile;
	AUTO_MAP struct map index = { 0 };

	for (uint32_t i = 0; i < profile->samples.count; i++)
		TRY(add_entries(tracks, view,
				find_track(tracks, &index, profile,
					   &profile->samples.items[i]),
				i));
	/* A viewer takes a file with no thread for a damaged one. */
	if (!tracks->list.count)
		vec_push(&tracks->list, { "no samples", "no samples",
					  FIRST_MADE_UP_ID, FIRST_MADE_UP_ID });
	vec_sort(&tracks->entries, compare_entries);
	vec_for_each(entry, &tracks->entries) {
		struct track *track = &tracks->list.items[entry->track];

		if (!track->entries.count++)
			track->entries.items = entry;
	}
	vec_for_each(track, &tracks->list)
		if (profile->time_step_ns > PROFILE_FINEST_STEP_NS)
			spread_entries(track->entries.items,
				       track->entries.count,
				       profile->time_step_ns);
	return NULL;
}
