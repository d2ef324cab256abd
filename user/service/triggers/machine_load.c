// SPDX-License-Identifier: GPL-2.0-or-later
/* How much of the machine's CPU time and memory is in use. */
#include "service/triggers/machine_load.h"

#include "util/text.h"

/* The columns of /proc/stat. Those after them are counted in these as well. */
#define NR_COLUMNS 8
#define IDLE_COLUMN 3
#define IO_WAIT_COLUMN 4

static uint32_t percent(uint64_t part, uint64_t whole)
{
	return whole ? (uint32_t)(MIN(part, whole) * 100 / whole) : 0;
}

uint32_t machine_load_cpu(const char *stat, struct cpu_ticks *last)
{
	struct cpu_ticks before = *last;
	char *next;

	*last = (struct cpu_ticks){ 0 };
	if (!text_starts_with(stat, "cpu "))
		return 0;
	stat += strlen("cpu ");
	for (int i = 0; i < NR_COLUMNS; i++, stat = next) {
		uint64_t ticks = strtoull(stat, &next, 10);

		last->all += ticks;
		if (i != IDLE_COLUMN && i != IO_WAIT_COLUMN)
			last->busy += ticks;
	}
	/* The sums can fall when a CPU goes offline. */
	if (!before.all || last->all < before.all || last->busy < before.busy)
		return 0;
	return percent(last->busy - before.busy, last->all - before.all);
}

uint64_t machine_load_number(const char *text, const char *label)
{
	const char *at = strstr(text, label);

	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

uint32_t machine_load_memory(const char *meminfo)
{
	uint64_t total = machine_load_number(meminfo, "MemTotal:");
	uint64_t spare = machine_load_number(meminfo, "\nMemAvailable:");

	/* That line came with Linux 3.14. */
	if (!strstr(meminfo, "\nMemAvailable:"))
		spare = machine_load_number(meminfo, "\nMemFree:") +
			machine_load_number(meminfo, "\nActive(file):") +
			machine_load_number(meminfo, "\nInactive(file):") +
			machine_load_number(meminfo, "\nSReclaimable:") / 2;
	return percent(total - MIN(spare, total), total);
}
