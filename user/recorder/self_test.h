/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds out which stacks are right on this kernel, by sampling known ones. */
#ifndef EHPROF_RECORDER_SELF_TEST_H
#define EHPROF_RECORDER_SELF_TEST_H

#include "recorder/recorder_options.h"

enum self_test_part {
	SELF_TEST_USER,
	SELF_TEST_SYSCALL,
	SELF_TEST_KERNEL,
	SELF_TEST_OFF_CPU,
	SELF_TEST_OVERLAY,
	SELF_TEST_PROGRAMS, /* whether the machine's shell has whole stacks */
	SELF_TEST_NR_PARTS
};

struct self_test_result {
	enum {
		SELF_TEST_UNDECIDED, /* it was cut short, or had too few samples */
		SELF_TEST_NOT_TRIED,
		SELF_TEST_PASSED,
		SELF_TEST_FAILED,
	} outcome;
	const char *name; /* for scripts, so it never changes */
	char detail[256];
};

/*
 * Runs the parts whose bits are in @wanted, in a process of their own, and fills in
 * their @results. The caller must have one thread. Of @like, only the backend and the
 * cap on kernel memory count.
 */
void self_test_run(unsigned int wanted, const struct recorder_options *like,
		   struct self_test_result results[SELF_TEST_NR_PARTS]);

#endif
