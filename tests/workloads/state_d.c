// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stays in state D, where the parent of a vfork() waits. With an argument, it wakes
 * after each so many milliseconds.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static __attribute__((noinline)) void wait_for_child(long ms)
{
	if (!vfork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (ms)
			usleep((useconds_t)ms * 1000);
		else
			pause();
		_exit(0);
	}
	wait(NULL);
}

int main(int argc, char **argv)
{
	for (;;)
		wait_for_child(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
}
