/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells systemd how the service stands, by sd_notify's protocol. */
#ifndef EHPROF_SERVICE_SD_NOTIFY_H
#define EHPROF_SERVICE_SD_NOTIFY_H

/* Does nothing unless NOTIFY_SOCKET is set. */
void sd_notify_send(const char *state);

#endif
