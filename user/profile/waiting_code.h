/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every wait ends in the scheduler, under a system call and the C library. What
 * people want to know is who called those.
 */
#ifndef EHPROF_PROFILE_WAITING_CODE_H
#define EHPROF_PROFILE_WAITING_CODE_H

#include "profile/profile.h"

/*
 * Makes @copy a view of @profile in which each stack of a waiting thread ends at the
 * code that waited. It borrows most tables, and is only for reading. Returns false,
 * with nothing to free, if the event has no waits.
 */
bool waiting_code_init(struct profile *copy, const struct profile *profile);
void waiting_code_free(struct profile *copy);

#endif
