/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The labels that tell one thread's samples from another's. */
#ifndef EHPROF_PROFILE_THREAD_LABELS_H
#define EHPROF_PROFILE_THREAD_LABELS_H

#include "profile/profile.h"

static inline bool is_thread_label(const char *key)
{
	return (key[0] == 'p' &&
		(!strcmp(key, LABEL_PID) || !strcmp(key, LABEL_PROCESS))) ||
	       (key[0] == 't' && !strcmp(key, LABEL_TID)) ||
	       (key[0] == 'c' && !strcmp(key, LABEL_COMM));
}

#endif
