/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which packages hold the debug files of a process's binaries. */
#ifndef EHPROF_CHECK_DEBUG_PACKAGES_H
#define EHPROF_CHECK_DEBUG_PACKAGES_H

#include "check/coverage.h"

/*
 * Sets the debug_package of each file that lacks names and belongs to a package,
 * and the command that installs those. @pid is 0 for files of this machine.
 */
void debug_packages_find(struct coverages *all, pid_t pid);

#endif
