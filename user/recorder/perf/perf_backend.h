/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The backend that takes registers and stack copies from perf_event_open(). */
#ifndef EHPROF_RECORDER_PERF_PERF_BACKEND_H
#define EHPROF_RECORDER_PERF_PERF_BACKEND_H

#include "backend/backend.h"

extern const struct backend_ops perf_backend;

#endif
