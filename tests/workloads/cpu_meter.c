// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * cpu_meter MS COMMAND...: runs the command, and prints three numbers of
 * nanoseconds: its CPU time in the first MS, all its CPU time, and its length.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long long read_ns(clockid_t clock)
{
	struct timespec now;

	if (clock_gettime(clock, &now))
		exit(1);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
	long ms = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
	struct timespec first = { ms / 1000, ms % 1000 * 1000000 };
	long long start = read_ns(CLOCK_MONOTONIC), early;
	sigset_t signals;
	clockid_t clock;
	siginfo_t end;
	pid_t child;

	if (!ms)
		return 2;
	child = fork();
	if (!child) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	if (clock_getcpuclockid(child, &clock))
		return 1;
	sigtimedwait(&signals, NULL, &first);
	early = read_ns(clock);
	if (waitid(P_PID, (id_t)child, &end, WEXITED | WNOWAIT))
		return 1;
	printf("%lld %lld %lld\n", early, read_ns(clock),
	       read_ns(CLOCK_MONOTONIC) - start);
	return end.si_status;
}
