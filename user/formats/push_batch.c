// SPDX-License-Identifier: GPL-2.0-or-later
/* The samples that one request to a server carries: some of one service. */
#include "formats/push_batch.h"

static bool has_label(const struct profile *profile, uint32_t index,
		      const struct profile_label *wanted)
{
	for_each_label(label, profile, &profile->samples.items[index])
		if (label->key == wanted->key)
			return label->text == wanted->text;
	return false;
}

static void add_label(struct series_labels *labels, uint32_t key_string,
		      const char *key, const char *value)
{
	if (labels->count == SERIES_MAX_LABELS)
		return;
	labels->key_strings[labels->count] = key_string;
	labels->keys[labels->count] = key;
	labels->values[labels->count++] = value;
}

void push_batch_labels(const struct push_batch *batch,
		       bool (*usable)(const char *key, const char *value),
		       struct series_labels *labels)
{
	const struct profile *profile = batch->profile;
	const struct profile_sample *first =
		&profile->samples.items[batch->samples[0]];

	labels->count = 0;
	if (batch->delayed)
		add_label(labels, 0, LABEL_DELAYED, "true");
	for_each_label(label, profile, first) {
		const char *key = profile_string(profile, label->key);
		const char *value = profile_string(profile, label->text);
		bool shared = label->text && (!usable || usable(key, value));

		for (size_t j = 1; shared && j < batch->count; j++)
			shared = has_label(profile, batch->samples[j], label);
		if (shared)
			add_label(labels, label->key, key, value);
	}
}
