/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the service's files are, for the reader and for its man page. */
#ifndef EHPROF_SERVICE_CONFIG_DEFAULT_PATHS_H
#define EHPROF_SERVICE_CONFIG_DEFAULT_PATHS_H

#define CONFIG_DEFAULT_FILE "/etc/ehprof/ehprof.conf"
#define CONFIG_DEFAULT_SPOOL "/var/lib/ehprof"
#define CONFIG_DEFAULT_SOCKET "/run/ehprof/serve.sock"

#endif
