/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has a command load the heap library, and hand its regions to this process. */
#ifndef EHPROF_RECORDER_HEAP_HEAP_LAUNCH_H
#define EHPROF_RECORDER_HEAP_HEAP_LAUNCH_H

#include "ehprof/heap_region.h"
#include "util/error.h"

/* The heap backend takes one as its context. */
struct heap_launch {
	int listener; /* it does not block */
	char token[HEAP_TOKEN_BYTES + 1];
};

/* The library's path, which the caller frees, or NULL. */
char *heap_library_find(void);
/* Sets the variables that this process's children inherit. A @rate may be 0. */
struct error *heap_launch_prepare(struct heap_launch *launch, uint32_t rate);
/*
 * Gives the region's file that came over @connection, and sets @inode. Fails with
 * EAGAIN if that is still to come. It may wait for a file system.
 */
int heap_launch_receive(const struct heap_launch *launch, int connection,
			uint64_t *inode);

#endif
