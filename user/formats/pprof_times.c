// SPDX-License-Identifier: GPL-2.0-or-later
/* Packs and unpacks the times of a pprof sample. */
#include "formats/pprof_times.h"

#include "formats/protobuf_packer.h"
#include "util/clock.h"

/* One byte of input can ask for a time. */
#define MAX_TIMES (sizeof(size_t) > 4 ? 1U << 26 : 1U << 21)
/* The year 2116. Below it, no sum of a start and an offset overflows. */
#define MAX_TIME_NS (1LL << 62)
#define HAS_VALUES 1
#define IS_EARLIER 2
#define FLAG_BITS 2

static int64_t unit_ns(int64_t step_ns)
{
	return step_ns < (int64_t)NS_PER_MS ? PROFILE_FINEST_STEP_NS :
					      (int64_t)NS_PER_MS;
}

static bool same_values(const int64_t *a, const int64_t *b, uint32_t count)
{
	while (count--)
		if (a[count] != b[count])
			return false;
	return true;
}

void pprof_times_begin(struct pprof_time_packer *packer, int64_t step_ns,
		       const int64_t *values, uint32_t nr_values,
		       struct buf *out)
{
	*packer = (struct pprof_time_packer){
		.out = out,
		.start = pack_begin(out, PPROF_SAMPLE_TIMES),
		.nr_values = nr_values,
		.unit_ns = unit_ns(step_ns),
		.last_values = values,
	};
}

void pprof_times_add(struct pprof_time_packer *packer, int64_t offset_ns,
		     const int64_t *values)
{
	bool differs =
		!same_values(values, packer->last_values, packer->nr_values);
	int64_t distance = offset_ns / packer->unit_ns - packer->last_units;

	pack_varint(packer->out, (uint64_t)llabs(distance) << FLAG_BITS |
					 (distance < 0 ? IS_EARLIER : 0) |
					 (differs ? HAS_VALUES : 0));
	for (uint32_t i = 0; differs && i < packer->nr_values; i++)
		pack_varint(packer->out, (uint64_t)values[i]);
	packer->last_units += distance;
	packer->last_values = values;
}

void pprof_times_end(struct pprof_time_packer *packer)
{
	pack_end(packer->out, packer->start);
}

void pprof_times_write(const struct profile *profile, size_t sample,
		       struct buf *out)
{
	const struct profile_sample *owner = &profile->samples.items[sample];
	struct pprof_time_packer packer;

	if (!owner->first_time)
		return;
	pprof_times_begin(&packer, profile->time_step_ns,
			  profile->values.items + sample * profile->nr_types,
			  profile->nr_types, out);
	for_each_time(time, profile, owner) pprof_times_add(
		&packer, time->offset_ns, profile_time_values(profile, time));
	pprof_times_end(&packer);
}

/* Takes @part from @rest, unless that has less. */
static bool take_part(int64_t *rest, const int64_t *part, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (part[i] < 0 || part[i] > rest[i])
			return false;
		rest[i] -= part[i];
	}
	return true;
}

/* Returns what is wrong with @list, or NULL. */
static const char *add_times(struct profile *profile, uint32_t sample,
			     const int64_t *values,
			     struct protobuf_cursor *list)
{
	int64_t part[PROFILE_MAX_VALUES], rest[PROFILE_MAX_VALUES];
	int64_t unit = unit_ns(profile->time_step_ns),
		most = MAX_TIME_NS / unit;
	int64_t start = profile->time_ns / unit, units = 0;
	uint64_t head, number;

	memcpy(part, values, profile->nr_types * sizeof(*values));
	memcpy(rest, values, profile->nr_types * sizeof(*values));
	while (protobuf_take(list, &head)) {
		int64_t distance = (int64_t)(head >> FLAG_BITS);

		units += head & IS_EARLIER ? -distance : distance;
		if (start + units >= most || start + units <= -most / 2)
			return "a sample's time is out of range";
		for (uint32_t i = 0; head & HAS_VALUES && i < profile->nr_types;
		     i++) {
			if (!protobuf_take(list, &number))
				return "a sample's times are cut short";
			part[i] = (int64_t)number;
		}
		if (!take_part(rest, part, profile->nr_types))
			return "a sample's times add up to more than its values";
		if (profile->times.count >= MAX_TIMES)
			return "more sample times than the limit";
		profile_add_time(profile, sample, units * unit, part);
	}
	return NULL;
}

void pprof_times_read(struct profile *profile, uint32_t sample,
		      const int64_t *values, const struct protobuf_field *field)
{
	struct protobuf_cursor list;
	const char *fault;

	/* Without the step, the field is some other writer's. */
	if (profile->time_step_ns <= 0 || profile->time_ns <= 0 ||
	    profile->time_ns >= MAX_TIME_NS)
		return;
	list = protobuf_bytes(field);
	fault = add_times(profile, sample, values, &list);
	if (fault)
		protobuf_fail(list.input, field->start, "%s", fault);
}
