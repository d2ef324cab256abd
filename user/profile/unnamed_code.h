/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Code with no name is compared by its offset, which holds in one build only. */
#ifndef EHPROF_PROFILE_UNNAMED_CODE_H
#define EHPROF_PROFILE_UNNAMED_CODE_H

#include "profile/profile.h"

/*
 * @both is from profile_compare(). Where a binary's build differs between the two
 * sides, gives all its unnamed code one name, so that no offset is matched.
 * Returns a warning for the caller to free, or NULL if all can be matched.
 */
char *unnamed_code_reconcile(struct profile *both);

#endif
