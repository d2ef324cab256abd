/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A backend that gives a recorder the records that a test has made up. */
#ifndef EHPROF_SUPPORT_REPLAY_BACKEND_H
#define EHPROF_SUPPORT_REPLAY_BACKEND_H

#include <pthread.h>

#include "recorder/recorder.h"
#include "util/buf.h"

/* No process has this bit in its pid, so nothing in /proc is read. */
#define REPLAY_NO_PID (1U << 30)

/*
 * Each DSO from REPLAY_FIRST_DSO up to REPLAY_END_DSO is an x86-64 file, with a name
 * of its own. Below REPLAY_ROOT, its code has saved one word under its return
 * address. From there up to REPLAY_CODE_END it is an outermost frame.
 */
#define REPLAY_FIRST_DSO 1024
#define REPLAY_END_DSO 1028
#define REPLAY_ROOT 0x8000
#define REPLAY_CODE_END 0x10000

/* Set these between calls of the recorder, which must not be started. */
struct replay {
	struct backend backend;
	struct buf records; /* for the next drain */
	/* Optional: gives more records, at the start of each drain. */
	void (*drain)(struct replay *replay, record_fn *handle, void *context);
	struct ehprof_stats stats;
	/* While a test holds this, no DSO can be opened. */
	pthread_mutex_t file_system;
	void (*before_open)(void); /* optional; runs on the loader's thread */
	unsigned int nr_uploads;
	uint32_t nr_execs; /* between the lists and the next stack copy */
};

/* @replay must be all zero, and outlive the recorder. */
struct recorder *replay_open_recorder(struct replay *replay,
				      struct recorder_options opts);
void replay_add(struct replay *replay, const struct ehprof_record *record);

#endif
