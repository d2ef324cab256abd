/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps profiles as a folder of pprof files under a size limit. */
#ifndef EHPROF_SERVICE_EXPORT_DIR_EXPORTER_H
#define EHPROF_SERVICE_EXPORT_DIR_EXPORTER_H

#include "service/export/exporter.h"

extern const struct exporter_ops dir_exporter;

#endif
