// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The recorded command. It is forked before the reader drops its privileges or
 * starts a thread, and runs only once sampling has begun.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/cmd_record.h"
#include "util/file.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static __attribute__((noreturn)) void
become(char **command, int go_fd, int failure_fd, const sigset_t *signals)
{
	char go;
	int code;

	if (read(go_fd, &go, 1) == 1) {
		sigprocmask(SIG_SETMASK, signals, NULL);
		execvp(command[0], command);
		code = errno;
		file_write_all(failure_fd, &code, sizeof(code));
	}
	_exit(EXIT_NOT_FOUND);
}

struct error *child_prepare(struct child *child, char **command,
			    bool stdout_is_taken, const sigset_t *signals)
{
	int go[2], failure[2];

	/* Daemons then stay among the reader's descendants. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) || pipe2(go, O_CLOEXEC) ||
	    pipe2(failure, O_CLOEXEC))
		return error_from_errno("cannot start %s", command[0]);
	child->pid = fork();
	if (child->pid < 0) {
		child->pid = 0;
		return error_from_errno("cannot start %s", command[0]);
	}
	if (!child->pid) {
		close(go[1]);
		if (stdout_is_taken)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		become(command, go[0], failure[1], signals);
	}
	close(go[0]);
	close(failure[1]);
	child->name = command[0];
	child->go_fd = go[1];
	child->failure_fd = failure[0];
	return NULL;
}

struct error *child_release(struct child *child)
{
	AUTO_CLOSE int go_fd = take_fd(&child->go_fd);
	AUTO_CLOSE int failure_fd = take_fd(&child->failure_fd);
	struct error *err;
	int code;

	if (!file_write_all(go_fd, "", 1))
		return error_from_errno("cannot start %s", child->name);
	if (read(failure_fd, &code, sizeof(code)) != sizeof(code))
		return NULL;
	errno = code;
	err = code == ENOENT ?
		      error_new(
			      "command not found: %s: check the name and PATH",
			      child->name) :
		      error_from_errno("cannot run %s", child->name);
	err->status = code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	return err;
}

bool child_reap(struct child *child)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (pid != child->pid)
			continue;
		child->exited = true;
		child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) :
						      WEXITSTATUS(status);
	}
	return child->exited;
}

void child_abandon(struct child *child)
{
	if (!child->pid || child->go_fd < 0)
		return;
	close_at(&child->go_fd);
	close_at(&child->failure_fd);
	waitpid(child->pid, NULL, 0);
}
