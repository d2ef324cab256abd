/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sends profiles to Pyroscope, or by OTLP. */
#ifndef EHPROF_SERVICE_EXPORT_HTTP_EXPORTER_H
#define EHPROF_SERVICE_EXPORT_HTTP_EXPORTER_H

#include "service/export/exporter.h"

extern const struct exporter_ops pyroscope_exporter, otlp_exporter;

#endif
