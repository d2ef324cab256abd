/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The folder of triggered snapshots, under a limit on its size. */
#ifndef EHPROF_SERVICE_TRIGGERS_SNAPSHOT_FILES_H
#define EHPROF_SERVICE_TRIGGERS_SNAPSHOT_FILES_H

#include "service/collector.h"

/*
 * Writes @reason and @threads as one text file, and each event's history beside it.
 * Makes the folder if need be. A @limit of 0 is one that suits its file system.
 * Gives the path of the text file.
 */
struct error *snapshot_files_write(const char *folder, uint64_t limit,
				   struct collector *collector,
				   const char *trigger, const char *reason,
				   const struct buf *threads, char **path);

#endif
