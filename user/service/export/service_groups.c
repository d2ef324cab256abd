// SPDX-License-Identifier: GPL-2.0-or-later
/* A profile's samples, in one group for each service. */
#include "service/export/service_groups.h"

static int by_value(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void service_groups_find(struct service_groups *groups,
			 const struct profile *profile, const bool *keep)
{
	AUTO_VEC VEC(uint64_t) keys = { 0 };

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct profile_label *service = profile_find_label(
			profile, &profile->samples.items[i], LABEL_SERVICE);

		if (!keep || keep[i])
			vec_push(&keys, (uint64_t)(service ? service->text : 0)
							<< 32 |
						i);
	}
	vec_sort(&keys, by_value);
	vec_for_each(key, &keys)
		vec_push(&groups->order, (uint32_t)*key);
	for (size_t i = 0; i < keys.count; i++) {
		if (!i || keys.items[i] >> 32 != keys.items[i - 1] >> 32)
			vec_push(&groups->list, { &groups->order.items[i] });
		groups->list.items[groups->list.count - 1].count++;
	}
}

void service_groups_free(struct service_groups *groups)
{
	vec_free(&groups->list);
	vec_free(&groups->order);
}
