/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The service's figures, in Prometheus's text format. */
#ifndef EHPROF_SERVICE_SERVER_METRICS_H
#define EHPROF_SERVICE_SERVER_METRICS_H

#include "service/service.h"

void metrics_write(struct service *service, struct buf *out);

#endif
