/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The backend of `-e heap`, which takes its samples from libehprof-heap.so and
 * needs no module. Its context is a struct heap_launch, or NULL.
 */
#ifndef EHPROF_RECORDER_HEAP_HEAP_BACKEND_H
#define EHPROF_RECORDER_HEAP_HEAP_BACKEND_H

#include "backend/backend.h"
#include "recorder/heap/heap_blocks.h"
#include "recorder/recorder_stats.h"

extern const struct backend_ops heap_backend;

/* The table that its drains keep up to date, and that lasts as long as it does. */
struct heap_blocks *heap_backend_blocks(struct backend *backend,
					sample_fn *meet, void *context);
/* Waits a bounded time until drains have passed on all that has happened so far. */
void heap_backend_catch_up(struct backend *backend);
/* It needs the recorder's lock. */
void heap_backend_counters(struct backend *backend, struct heap_counters *out);

#endif
