// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps the self-contained reader from loading the host's libraries, which
 * belong to another glibc and would crash it. The linker sends each call of
 * NAME to __wrap_NAME: mk/self_contained.mk has the list.
 */
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <nss.h>
#include <pwd.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zstd.h>

#if WITH_DEBUGINFOD && WITH_CURL
#include <elfutils/debuginfod.h>
#endif

#include "util/memory.h"

#define LINKED(soname, function)                      \
	{                                             \
		soname, #function, (void *)(function) \
	}

/* What the reader otherwise loads on demand. */
static const struct {
	const char *library, *name;
	void *address;
} linked[] = {
	LINKED("libzstd.so.1", ZSTD_createDCtx),
	LINKED("libzstd.so.1", ZSTD_decompressStream),
	LINKED("libzstd.so.1", ZSTD_isError),
	LINKED("libzstd.so.1", ZSTD_freeDCtx),
#if WITH_DEBUGINFOD && WITH_CURL
	LINKED("libdebuginfod.so.1", debuginfod_begin),
	LINKED("libdebuginfod.so.1", debuginfod_set_progressfn),
	LINKED("libdebuginfod.so.1", debuginfod_find_debuginfo),
	LINKED("libdebuginfod.so.1", debuginfod_end),
#endif
};

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*): the names are ld's. */
void *__wrap_dlopen(const char *library, int flags);
void *__wrap_dlsym(void *library, const char *name);
void *__wrap___libc_dlopen_mode(const char *library, int flags);
__typeof__(setlocale) __wrap_setlocale, __real_setlocale;
__typeof__(getpwnam_r) __wrap_getpwnam_r, __real_getpwnam_r;
long left_out_zero(void);
void left_out_abort(void);

void *__wrap_dlopen(const char *library, int flags)
{
	for (size_t i = 0; library && i < ARRAY_SIZE(linked); i++)
		if (!strcmp(library, linked[i].library))
			return (void *)linked[i].library;
	return NULL;
}

void *__wrap_dlsym(void *library, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(linked); i++)
		if (!strcmp(name, linked[i].name))
			return linked[i].address;
	return NULL;
}

/* glibc loads the modules of NSS and iconv through this. */
void *__wrap___libc_dlopen_mode(const char *library, int flags)
{
	return NULL;
}

/* These sources are built in. nsswitch.conf may name neither, as in "compat". */
__attribute__((constructor)) static void choose_name_services(void)
{
	__nss_configure_lookup("hosts", "files dns");
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("services", "files");
}

/* Every character set but UTF-8 and ASCII needs a module. */
char *__wrap_setlocale(int category, const char *locale)
{
	char *name = __real_setlocale(category, locale);

	if (name && locale && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		return __real_setlocale(category, "C");
	return name;
}

/* Returns the output of `getent passwd NAME`, or NULL if it cannot be run. */
static FILE *start_getent(const char *name, pid_t *child)
{
	char *words[] = { "/usr/bin/getent", "passwd", "--", (char *)name,
			  NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], code;

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	code = posix_spawn(child, words[0], &actions, NULL, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (!code)
		return fdopen(ends[0], "r");
	close(ends[0]);
	return NULL;
}

/* The host's own program finds the users of LDAP, SSSD and the like. */
int __wrap_getpwnam_r(const char *name, struct passwd *entry, char *room,
		      size_t size, struct passwd **found)
{
	int code = __real_getpwnam_r(name, entry, room, size, found);
	FILE *answer;
	pid_t child;

	if (*found)
		return code;
	answer = start_getent(name, &child);
	if (!answer)
		return code;
	if (fgetpwent_r(answer, entry, room, size, found))
		*found = NULL;
	fclose(answer);
	while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
		;
	return *found ? 0 : code;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-*) */

long left_out_zero(void)
{
	return 0;
}

void left_out_abort(void)
{
	fputs("ehprof: this needs a library that the self-contained reader leaves out: build with SELF_CONTAINED=0\n",
	      stderr);
	abort();
}
