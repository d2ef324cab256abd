/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes requests for Pyroscope's two routes. */
#ifndef EHPROF_FORMATS_PYROSCOPE_H
#define EHPROF_FORMATS_PYROSCOPE_H

#include "formats/push_batch.h"

/* Each takes a batch of one series. */
push_batch_write_fn pyroscope_write_push;
push_batch_write_fn pyroscope_write_ingest;

#endif
