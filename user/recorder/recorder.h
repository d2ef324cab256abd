/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A capture with all that turns its samples into profiles. It drains and loads
 * on threads of its own, which block every signal. Any thread may call it.
 */
#ifndef EHPROF_RECORDER_RECORDER_H
#define EHPROF_RECORDER_RECORDER_H

#include "profile/profile.h"
#include "recorder/process_table.h"
#include "recorder/recorder_options.h"
#include "recorder/recorder_stats.h"

struct recorder;
struct interval;

/* Opens the backend. Sampling waits for recorder_start(). */
struct error *recorder_open(const struct recorder_options *opts,
			    struct recorder **out);
/* Its intervals must be closed first. */
void recorder_close(struct recorder *rec);
/* They may alternate any number of times. While stopped, no timer runs. */
struct error *recorder_start(struct recorder *rec);
void recorder_stop(struct recorder *rec);
/* Waits a bounded time until on_crash has had every crash so far. */
void recorder_wait_for_crashes(struct recorder *rec);
/* Keeps up with targets that come and go. Returns false once all have gone for good. */
bool recorder_follow_targets(struct recorder *rec);
/* Totals since recorder_open(). */
void recorder_stats(struct recorder *rec, struct recorder_counters *stats);
/* The backend's EHPROF_FEATURE_* bits. */
uint32_t recorder_features(const struct recorder *rec);

static inline bool recorder_uses_perf(const struct recorder *rec)
{
	return WITH_PERF && recorder_features(rec) & BACKEND_FEATURE_PERF;
}

/* Advice for the user that no earlier call gave, or NULL. It lasts until the next. */
const char *recorder_next_hint(struct recorder *rec);

/* An interval counts every sample that arrives while it is open. */
struct interval *interval_open(struct recorder *rec,
			       const struct interval_options *opts);
void interval_close(struct interval *interval);
/*
 * Returns the samples since the last call as a profile, which the caller frees.
 * The interval goes on without a gap. Waits a bounded time for missing names.
 */
struct profile *interval_take(struct interval *interval);
/* When the profile that was taken last ended, on CLOCK_MONOTONIC. */
uint64_t interval_last_end_ns(struct interval *interval);

#endif
