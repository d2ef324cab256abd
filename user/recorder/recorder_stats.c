// SPDX-License-Identifier: GPL-2.0-or-later
/* The words for a capture's counters. */
#include "recorder/recorder_stats.h"

struct words {
	const char *key, *text;
};

static const struct words stops[EHPROF_NR_STOP_REASONS] = {
	[EHPROF_STOP_NONE] = { "unknown", "unknown" },
	[EHPROF_STOP_OUTERMOST] = { "outermost", "outermost frame" },
	[EHPROF_STOP_NO_USER_STACK] = { "no_user_stack", "no user stack" },
	[EHPROF_STOP_NOT_LOADED] = { "not_loaded", "unwind info not loaded" },
	[EHPROF_STOP_LOCK_BUSY] = { "mappings_busy", "mappings busy" },
	[EHPROF_STOP_BUDGET] = { "step_budget", "step budget spent" },
	[EHPROF_STOP_NO_INFO] = { "no_unwind_info", "no unwind info" },
	[EHPROF_STOP_BAD_INFO] = { "bad_unwind_info", "bad unwind info" },
	[EHPROF_STOP_NO_MAPPING] = { "no_mapping", "no mapping" },
	[EHPROF_STOP_UNREADABLE] = { "stack_unreadable", "stack unreadable" },
	[EHPROF_STOP_NO_REGISTER] = { "register_unknown", "register unknown" },
	[EHPROF_STOP_NO_PROGRESS] = { "no_progress", "no progress" },
	[EHPROF_STOP_TOO_DEEP] = { "too_deep", "too deep" },
	[EHPROF_STOP_DSO_LIMIT] = { "too_many_objects", "too many objects" },
	[EHPROF_STOP_COPY_SHORT] = { "copy_too_short", "stack copy too short" },
	[EHPROF_STOP_NO_FILE] = { "file_unreadable", "file unreadable" },
	[EHPROF_STOP_NOT_A_CALL] = { "not_a_call", "not after a call" },
	[EHPROF_STOP_NO_FRAME_POINTER] = { "no_frame_pointer",
					   "no frame pointer" },
	[EHPROF_STOP_POSSIBLE_GAP] = { "possible_gap",
				       "callers may be missing" },
	[EHPROF_STOP_NO_INTERP_FRAMES] = { "script_frames_missing",
					   "script frames missing" },
	[EHPROF_STOP_NO_ROOM] = { "too_many_stacks", "too many stacks" },
	[EHPROF_STOP_SELF_TEST] = { "self_test_failed", "self-test failed" },
	[EHPROF_STOP_THREAD_RAN] = { "thread_ran", "thread kept running" },
};

static const struct words drops[EHPROF_NR_DROPS] = {
	[EHPROF_DROP_RING_FULL] = { "ring_full", "ring full" },
	[EHPROF_DROP_NESTED] = { "nested", "nested sample" },
	[EHPROF_DROP_TASK_CHANGED] = { "task_changed", "task changed" },
	[EHPROF_DROP_WAIT_TABLE_FULL] = { "wait_table_full",
					  "wait table full" },
};

void recorder_stats_correct(struct recorder_counters *stats,
			    const struct recorder_counters *by)
{
	for (int reason = 0; reason < EHPROF_NR_STOP_REASONS; reason++) {
		stats->stops[reason] += by->stops[reason];
		stats->weighted_stops[reason] += by->weighted_stops[reason];
	}
	for (int drop = 0; drop < EHPROF_NR_DROPS; drop++)
		stats->weighted_drops[drop] += by->weighted_drops[drop];
	stats->derived += by->derived;
	stats->undecided += by->undecided;
}

const char *stop_reason_describe(enum ehprof_stop_reason reason)
{
	return stops[reason < EHPROF_NR_STOP_REASONS ? reason : EHPROF_STOP_NONE]
		.text;
}

const char *stop_reason_key(enum ehprof_stop_reason reason)
{
	return stops[reason < EHPROF_NR_STOP_REASONS ? reason : EHPROF_STOP_NONE]
		.key;
}

const char *drop_describe(enum ehprof_drop drop)
{
	return drop < EHPROF_NR_DROPS ? drops[drop].text : "unknown";
}

const char *drop_key(enum ehprof_drop drop)
{
	return drop < EHPROF_NR_DROPS ? drops[drop].key : "unknown";
}
