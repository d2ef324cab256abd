/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine's users. */
#ifndef EHPROF_UTIL_ACCOUNTS_H
#define EHPROF_UTIL_ACCOUNTS_H

#include <sys/types.h>

#include "util/error.h"

/* Takes a user's name or number. */
struct error *account_find(const char *text, uid_t *uid);
/* Whether @uid is root, ourselves, or the user who ran us with sudo. */
bool account_is_trusted(uid_t uid);
/* Returns false unless we run as root under sudo. */
bool account_of_sudo(uid_t *uid);

#endif
