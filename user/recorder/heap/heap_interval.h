/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives an interval's profile the blocks in use at its end, beside its allocations. */
#ifndef EHPROF_RECORDER_HEAP_HEAP_INTERVAL_H
#define EHPROF_RECORDER_HEAP_HEAP_INTERVAL_H

#include "recorder/recorder_state.h"

/* The interval frees it, by its close(). */
struct interval_sampler *heap_interval_new(struct interval *interval);

#endif
