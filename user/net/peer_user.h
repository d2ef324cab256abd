/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which user of this machine is at the other end of a TCP connection. */
#ifndef EHPROF_NET_PEER_USER_H
#define EHPROF_NET_PEER_USER_H

#include <stdbool.h>
#include <sys/types.h>

/* Returns false unless a process of this network namespace holds that end. */
bool peer_user_find(int fd, uid_t *uid);

#endif
