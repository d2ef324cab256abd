/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The service's figures, in Prometheus's text format. */
#ifndef EHPROF_SERVICE_SERVER_METRICS_H
#define EHPROF_SERVICE_SERVER_METRICS_H

#include "service/sampling.h"
#include "service/status.h"

void metrics_write(const struct sampling *sampling, struct status *status,
		   struct buf *out);

#endif
