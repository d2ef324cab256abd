/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a second service off the machine. */
#ifndef EHPROF_SERVICE_PID_FILE_H
#define EHPROF_SERVICE_PID_FILE_H

#include "util/error.h"

/* The claim lasts until @fd is closed. The error names the first one's pid. */
struct error *pid_file_claim(int *fd);

#endif
