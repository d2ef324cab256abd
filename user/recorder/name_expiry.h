/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Forgets the names that a long-lived binary's samples no longer need. */
#ifndef EHPROF_RECORDER_NAME_EXPIRY_H
#define EHPROF_RECORDER_NAME_EXPIRY_H

#include "recorder/dso_cache.h"

/*
 * Does its work now and then, and spares all that was used from @horizon_ns on. It
 * is part of a sweep, as it needs each DSO's @pending_ns to be up to date.
 */
void name_expiry_run(struct dso_cache *cache, uint64_t horizon_ns);

#endif
