/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes OpenTelemetry's export requests for profiles, and reads the answers. */
#ifndef EHPROF_FORMATS_OTLP_H
#define EHPROF_FORMATS_OTLP_H

#include "formats/push_batch.h"

push_batch_write_fn otlp_write;
/* What a successful answer says that it rejected, or NULL. */
char *otlp_rejection(const struct buf *answer);

#endif
