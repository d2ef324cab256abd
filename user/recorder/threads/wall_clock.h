/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds the threads that are not running to an interval of the CPU clock. */
#ifndef EHPROF_RECORDER_THREADS_WALL_CLOCK_H
#define EHPROF_RECORDER_THREADS_WALL_CLOCK_H

#include "recorder/recorder_state.h"

/* Needs the recorder's lock. It looks at threads whenever the recorder samples. */
struct interval_sampler *wall_clock_new(struct interval *interval);

#endif
