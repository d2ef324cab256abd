// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a second service off the machine, by a lock on its pid file. */
#include "service/pid_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/log.h"

#define FOLDER "/run/ehprof"
#define PID_FILE FOLDER "/serve.pid"

struct error *pid_file_claim(int *fd)
{
	struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
	AUTO_CLOSE int file = -1;

	mkdir("/run", 0755);
	mkdir(FOLDER, 0755);
	/* Private, since whoever can read a file can hold a lock on it. */
	file = open(PID_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (file < 0 && errno == EROFS) {
		log_warn("a second service will not be noticed", "error",
			 FOLDER " is read-only");
		return NULL;
	}
	if (file < 0 && (errno == EACCES || (errno == ENOENT && geteuid())))
		return error_new(
			"the service needs root: use sudo%s",
			WITH_PERF ?
				", or --backend perf for your own processes" :
				"");
	if (file < 0)
		return error_from_errno("cannot open " PID_FILE);
	if (fcntl(file, F_SETLK, &lock)) {
		if (fcntl(file, F_GETLK, &lock) || lock.l_type == F_UNLCK)
			return error_from_errno("cannot lock " PID_FILE);
		return error_new(
			"the service is already running as pid %d: stop that one, or use 'ehprof record' beside it",
			(int)lock.l_pid);
	}
	if (ftruncate(file, 0) || dprintf(file, "%d\n", (int)getpid()) < 0)
		log_warn("cannot write the pid", "file", PID_FILE);
	*fd = take_fd(&file);
	return NULL;
}
