/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Profiles the machine without a break, and exports each interval. */
#ifndef EHPROF_SERVICE_SERVICE_H
#define EHPROF_SERVICE_SERVICE_H

#include "service/config/config.h"

/* Runs until SIGTERM or SIGINT. */
struct error *service_run(const struct config_source *source,
			  struct config *config);

#endif
