/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finishes stacks from their copies. Each call needs the DSO cache's lock. */
#ifndef EHPROF_RECORDER_COPY_UNWINDER_H
#define EHPROF_RECORDER_COPY_UNWINDER_H

#include "recorder/dso_loader.h"

enum copy_outcome {
	COPY_WAITS, /* it comes again, once it is finished */
	COPY_FINISHED,
	COPY_FINISHED_BY_DEFERRED_MAPS,
};

/* @sample is lent, and has the frames found so far. */
typedef void copy_sink_fn(void *context, const struct ehprof_sample *sample,
			  enum copy_outcome outcome);

struct copy_unwinder;

struct copy_unwinder *copy_unwinder_new(struct dso_loader *loader,
					copy_sink_fn *sink, void *context);
void copy_unwinder_free(struct copy_unwinder *self);
/* Finishes @sample now, or once its mappings and unwind tables are here. */
void copy_unwinder_add(struct copy_unwinder *self,
		       const struct ehprof_sample *sample);
void copy_unwinder_add_mappings(struct copy_unwinder *self,
				const struct ehprof_mappings *list);
/* With @give_up, finishes all that wait as far as they can be taken. */
void copy_unwinder_retry(struct copy_unwinder *self, bool give_up);
/* When the oldest waiting copy arrived, or UINT64_MAX. */
uint64_t copy_unwinder_oldest_ns(const struct copy_unwinder *self);
size_t copy_unwinder_waiting_bytes(const struct copy_unwinder *self);
/* For the sink: the last address that the copy of its sample was too short for. */
uint64_t copy_unwinder_missing_address(const struct copy_unwinder *self);
/* Must be called when the id of a DSO can be used again. */
void copy_unwinder_forget_rules(struct copy_unwinder *self);

#endif
