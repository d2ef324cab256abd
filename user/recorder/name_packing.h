/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moves the names of a long-lived binary into one block of memory. */
#ifndef EHPROF_RECORDER_NAME_PACKING_H
#define EHPROF_RECORDER_NAME_PACKING_H

#include "recorder/dso_cache.h"

/* Needs the cache's lock, and @dso must have no job with work. */
void name_packing_run(struct dso *dso);

#endif
