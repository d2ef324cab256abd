// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the owner of a connection's other end in /proc/net. Every kernel has
 * those tables, while sock_diag is a module that small systems leave out.
 */
#include "net/peer_user.h"

#include <stdio.h>

#include "net/listen_address.h"

/* A table can skip a line if other sockets close while it is read. */
#define MAX_READS 3
#define WORD_DIGITS 8

/* An address is one or four words, in the machine's own byte order. */
static bool names_endpoint(const char *text,
			   const struct socket_endpoint *wanted)
{
	size_t nr_words = strcspn(text, ":") / WORD_DIGITS;
	struct socket_endpoint found = SOCKET_MAPPED_IPV4;

	if (nr_words != 1 && nr_words != 4)
		return false;
	for (size_t i = 4 - nr_words; i < 4; i++, text += WORD_DIGITS) {
		char word[WORD_DIGITS + 1] = "";

		memcpy(word, text, WORD_DIGITS);
		found.address.s6_addr32[i] = (uint32_t)strtoul(word, NULL, 16);
	}
	found.port = (uint16_t)strtoul(text + !!*text, NULL, 16);
	return socket_same(&found, wanted);
}

static bool search(const char *path, const struct socket_endpoint *local,
		   const struct socket_endpoint *peer, uid_t *uid)
{
	FILE *table = fopen(path, "re");
	bool found = false;
	char line[512];

	if (!table)
		return false;
	while (!found && fgets(line, sizeof(line), table)) {
		char here[64], there[64], user[16], inode[24];

		if (sscanf(line, "%*s %63s %63s %*s %*s %*s %*s %15s %*s %23s",
			   here, there, user, inode) != 4)
			continue;
		/* A socket that was closed has no inode, and shows as root's. */
		found = strtoull(inode, NULL, 10) &&
			names_endpoint(here, peer) &&
			names_endpoint(there, local);
		if (found)
			*uid = (uid_t)strtoul(user, NULL, 10);
	}
	fclose(table);
	return found;
}

bool peer_user_find(int fd, uid_t *uid)
{
	struct socket_endpoint local, peer;

	/* An IPv6 socket can speak IPv4, so either table may have the peer. */
	for (int i = 0; i < MAX_READS && socket_endpoints(fd, &local, &peer);
	     i++)
		if (search("/proc/net/tcp", &local, &peer, uid) ||
		    search("/proc/net/tcp6", &local, &peer, uid))
			/* After a reset, another user may have those ports. */
			return socket_endpoints(fd, &local, &peer);
	return false;
}
