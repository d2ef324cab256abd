/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The service's recorders, which run while anybody needs them. */
#ifndef EHPROF_SERVICE_SAMPLING_H
#define EHPROF_SERVICE_SAMPLING_H

#include <pthread.h>

#include "recorder/threads/thread_dump.h"
#include "service/crash_dir.h"

struct sampling {
	/* The owner may set it before sampling_open(). */
	struct crash_dir *crashes;
	struct recorder *crash_recorder; /* the one that reports them, or NULL */
	/* One for each event. These do not change after sampling_open(). */
	struct recorder *recorders[EHPROF_MAX_CAPTURES];
	const struct event_type *events[EHPROF_MAX_CAPTURES];
	size_t count;
	bool uses_perf;

	pthread_mutex_t lock; /* guards @users, and each start and stop */
	unsigned int users;
};

/*
 * Runs the self-test, so the caller must have one thread. @sampling starts zeroed,
 * and borrows @config. Close it after an error too.
 */
struct error *sampling_open(struct sampling *sampling,
			    const struct config *config);
void sampling_close(struct sampling *sampling);
/* The place of the event called @name among those that are sampled. */
struct error *sampling_find(const struct sampling *sampling, const char *name,
			    size_t *index);
/* That of one that samples the CPU clock. If there is none, it gives the first. */
bool sampling_find_clock(const struct sampling *sampling, size_t *index);
/* The first user starts the recorders, and the last one stops them. */
struct error *sampling_get(struct sampling *sampling);
void sampling_put(struct sampling *sampling);
/* The threads that the rules keep: all, or those of @pid or @comm if one is set. */
struct error *sampling_dump(struct sampling *sampling, pid_t pid,
			    const char *comm, struct thread_dump **out);

#endif
