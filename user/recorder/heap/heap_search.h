/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the targets that have the heap library, through /proc. */
#ifndef EHPROF_RECORDER_HEAP_HEAP_SEARCH_H
#define EHPROF_RECORDER_HEAP_HEAP_SEARCH_H

#include "ehprof/threads.h"
#include "recorder/heap/heap_process.h"
#include "util/error.h"

/* In the order of how much they say. */
enum library_state {
	LIBRARY_NO_PROCESS,
	LIBRARY_ABSENT,
	LIBRARY_STATIC_PROGRAM,
	LIBRARY_PRIVILEGED_PROGRAM,
	LIBRARY_NO_ACCESS,
	LIBRARY_OTHER_VERSION,
	LIBRARY_HANDED_OVER,
	LIBRARY_READY,
};

/* With LIBRARY_READY, it sets up @process, which the caller must free. */
enum library_state heap_search_open(pid_t pid, struct heap_process *process);
/* Says what to do about a state before LIBRARY_READY. */
struct error *heap_search_explain(enum library_state state,
				  const char *subject);

struct heap_targets {
	enum ehprof_target kind;
	pid_t pid;
	struct ehprof_targets list;
};

bool heap_targets_have(const struct heap_targets *targets, pid_t pid);
/* Fails, with advice, if targets were named and none has the library. */
struct error *heap_targets_check(const struct heap_targets *targets);

/* When each process is next looked at. Most never get the library, so that is seldom. */
struct heap_search {
	struct map turns;
	uint32_t turn;
};

typedef void candidate_fn(void *context, pid_t pid);
/* Gives each target whose turn it is. With @at_once, that is every target. */
void heap_search_run(struct heap_search *search,
		     const struct heap_targets *targets, bool at_once,
		     candidate_fn *each, void *context);

#endif
