/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread dump in words. */
#ifndef EHPROF_RECORDER_THREADS_DUMP_TEXT_H
#define EHPROF_RECORDER_THREADS_DUMP_TEXT_H

#include "recorder/threads/deadlocks.h"
#include "util/buf.h"

/* Each appends to @out. The first gives the deadlocks and then all stacks. */
void thread_dump_write_text(const struct thread_dump *dump, struct buf *out);
void thread_dump_write_deadlocks(const struct thread_dump *dump,
				 struct buf *out);
/* Puts the lines of the deadlocks among the profile's comments. */
void thread_dump_add_comments(struct thread_dump *dump);

#endif
