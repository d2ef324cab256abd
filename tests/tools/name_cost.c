// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * name_cost SECONDS ADDRESS PID...: follows the perf maps of the processes as
 * the service would if each were always sampled at ADDRESS, which is in hex. It
 * prints its own CPU microseconds, its peak KiB, and how many have a name there.
 */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtimes/procfs.h"
#include "runtimes/runtimes.h"
#include "support/task.h"
#include "util/clock.h"
#include "util/vec.h"

#define DRAINS_PER_SECOND 10
#define DRAINS_PER_INTERVAL 100

static bool has_name(struct runtimes *runtimes, struct runtime_stack *stack)
{
	AUTO_PROFILE struct profile *profile = profile_new();
	uint32_t locations[3] = { 0 };

	runtimes_expand(runtimes, stack, profile, locations);
	return profile->locations.items[locations[0]].nr_lines;
}

static unsigned long peak_kib(void)
{
	AUTO_BUF struct buf text = { 0 };

	procfs_read(getpid(), "status", &text);
	return strtoul(strstr(text.data, "VmHWM:") + strlen("VmHWM:"), NULL,
		       10);
}

int main(int argc, char **argv)
{
	AUTO_VEC VEC(struct runtime_stack) stacks = { 0 };
	struct runtimes *runtimes = runtimes_new();
	unsigned long nr_drains, nr_named = 0;
	uint64_t address;

	if (argc < 4)
		must(error_usage("usage: name_cost SECONDS ADDRESS PID..."));
	nr_drains = strtoul(argv[1], NULL, 10) * DRAINS_PER_SECOND;
	address = strtoull(argv[2], NULL, 16);
	for (int i = 3; i < argc; i++)
		vec_push(&stacks,
			 (struct runtime_stack){
				 .pid = (pid_t)strtol(argv[i], NULL, 10),
				 .user = &address,
				 .nr_user = 1,
				 .uid = geteuid(),
				 .gid = getegid() });
	for (unsigned long drain = 1; drain <= nr_drains; drain++) {
		vec_for_each(stack, &stacks) {
			stack->time_ns = clock_monotonic_ns();
			runtimes_notice(runtimes, stack);
		}
		usleep(1000000 / DRAINS_PER_SECOND);
		if (drain % DRAINS_PER_INTERVAL == 0 || drain == nr_drains)
			runtimes_catch_up(runtimes,
					  clock_monotonic_ns() + NS_PER_SECOND);
	}
	vec_for_each(stack, &stacks)
		nr_named += has_name(runtimes, stack);
	printf("%llu %lu %lu\n",
	       clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / 1000ULL, peak_kib(),
	       nr_named);
	runtimes_free(runtimes);
	return 0;
}
