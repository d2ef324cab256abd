// SPDX-License-Identifier: GPL-2.0-or-later
/* Background threads. */
#include "util/thread.h"

#include <errno.h>
#include <signal.h>

#define STACK_BYTES (2u << 20)

struct error *thread_start(pthread_t *thread, const char *name,
			   void *(*run)(void *), void *context)
{
	pthread_attr_t attributes;
	sigset_t all, old;
	int code;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	code = pthread_create(thread, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_attr_destroy(&attributes);
	if (code) {
		errno = code;
		return error_from_errno("cannot start the thread %s", name);
	}
	pthread_setname_np(*thread, name);
	return NULL;
}
