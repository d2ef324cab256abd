// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Fetches debug files from the servers in DEBUGINFOD_URLS. The library is loaded
 * on first use, since it brings a TLS stack that a service should not pay for.
 */
#include "symbols/debuginfod.h"

#include <stdlib.h>
#include <string.h>

#if WITH_DEBUGINFOD
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"
#define LOAD(library, function) \
	((__typeof__(function) *)dlsym(library, #function))

static struct error *fetch(const char *build_id, char **path)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	debuginfod_client *client;
	int result;

	if (!library)
		return error_new("DEBUGINFOD_URLS is set, but " LIBRARY
				 " is not installed");
	client = LOAD(library, debuginfod_begin)();
	if (!client)
		return error_new("cannot start a debuginfod client");
	/* A length of 0 says that the id is in hex. */
	result = LOAD(library, debuginfod_find_debuginfo)(
		client, (const unsigned char *)build_id, 0, path);
	LOAD(library, debuginfod_end)(client);
	if (result >= 0) {
		close(result);
		return NULL;
	}
	*path = NULL;
	errno = -result;
	if (errno == ENOENT)
		return NULL;
	return error_from_errno("cannot fetch %s from DEBUGINFOD_URLS",
				build_id);
}
#else
static struct error *fetch(const char *build_id, char **path)
{
	return error_not_built("DEBUGINFOD_URLS", "DEBUGINFOD");
}
#endif

struct error *debuginfod_fetch(const char *build_id, char **path)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	*path = NULL;
	if (!servers || !servers[strspn(servers, " ")])
		return NULL;
	return fetch(build_id, path);
}
