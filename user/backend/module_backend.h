/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens and configures /dev/ehprof, and puts its refusals into words. */
#ifndef EHPROF_BACKEND_MODULE_BACKEND_H
#define EHPROF_BACKEND_MODULE_BACKEND_H

#include "recorder/recorder.h"

/* Fails unless the module speaks this reader's ABI. */
struct error *device_open(int *fd, struct ehprof_info *info);
/* @opts has its event and rate set. Gives the size of each CPU's ring. */
struct error *device_configure(int fd, const struct recorder_options *opts,
			       const struct recorder_limits *limits);

struct error *device_start(int fd, const struct event_type *event);

#endif
