// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs in a guest: starts the commands that the host sends over a virtio port,
 * and returns their output and status. channel.py is the other end.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#define MAX_JOBS 64
#define MAX_PAYLOAD (128 * 1024)
#define CHUNK 32768

enum kind {
	KIND_INPUT, /* an empty one closes the job's input */
	KIND_STDOUT,
	KIND_STDERR,
	KIND_START,
	KIND_START_ON_TTY, /* @value is rows << 16 | columns */
	KIND_SIGNAL,
	KIND_STARTED,
	KIND_EXITED,
	KIND_INPUT_TAKEN, /* the host may send the next piece */
	KIND_READY,
};

/* On the wire, each field is little-endian. */
struct header {
	uint32_t kind;
	uint32_t job;
	uint32_t value;
	uint32_t size;
};

struct job {
	pid_t pid;
	int fds[3];
	size_t input_size;
	char input[CHUNK];
};

static struct job jobs[MAX_JOBS];
static int port;

static void die(const char *what)
{
	perror(what);
	exit(1);
}

/* The port reads as empty until QEMU has told the guest that it is open. */
static void receive(void *data, size_t size)
{
	while (size) {
		ssize_t done = read(port, data, size);

		if (done <= 0) {
			usleep(10000);
			continue;
		}
		data = (char *)data + done;
		size -= done;
	}
}

static void transmit(const void *data, size_t size)
{
	while (size) {
		ssize_t done = write(port, data, size);

		if (done < 0)
			die("agent: write");
		data = (const char *)data + done;
		size -= done;
	}
}

static void tell(enum kind kind, const struct job *job, uint32_t value,
		 uint32_t size)
{
	struct header header = { htole32(kind), htole32(job - jobs),
				 htole32(value), htole32(size) };

	transmit(&header, sizeof(header));
}

static void close_stream(struct job *job, int stream)
{
	if (job->fds[stream] >= 0)
		close(job->fds[stream]);
	job->fds[stream] = -1;
}

static void become(const char *script, const int fds[3], int on_tty)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGPIPE, SIG_DFL);
	if (on_tty) {
		login_tty(fds[0]);
	} else {
		setsid();
		for (int i = 0; i < 3; i++)
			dup2(fds[i], i);
	}
	execl("/bin/sh", "sh", "-c", script, NULL);
	perror("agent: /bin/sh");
	_exit(127);
}

static void start(struct job *job, const struct header *header,
		  const char *script)
{
	struct winsize size = { header->value >> 16, header->value, 0, 0 };
	int on_tty = header->kind == KIND_START_ON_TTY;
	int theirs[3] = { -1, -1, -1 };

	if (on_tty) {
		if (openpty(&job->fds[0], &theirs[0], NULL, NULL, &size))
			die("agent: openpty");
		job->fds[1] = dup(job->fds[0]);
		job->fds[2] = -1;
	}
	for (int i = 0; i < 3; i++) {
		int ends[2];

		if (!on_tty) {
			if (pipe2(ends, O_CLOEXEC))
				die("agent: pipe");
			job->fds[i] = ends[i == 0];
			theirs[i] = ends[i != 0];
		}
		fcntl(job->fds[i], F_SETFD, FD_CLOEXEC);
		fcntl(job->fds[i], F_SETFL, O_NONBLOCK);
	}
	job->input_size = 0;
	job->pid = fork();
	if (job->pid < 0)
		die("agent: fork");
	if (!job->pid)
		become(script, theirs, on_tty);
	for (int i = 0; i < 3 && theirs[i] >= 0; i++)
		close(theirs[i]);
	tell(KIND_STARTED, job, job->pid, 0);
}

static void serve_host(void)
{
	static char payload[MAX_PAYLOAD + 1];
	struct header header;
	struct job *job;

	receive(&header, sizeof(header));
	header = (struct header){ le32toh(header.kind), le32toh(header.job),
				  le32toh(header.value), le32toh(header.size) };
	if (header.job >= MAX_JOBS || header.size > MAX_PAYLOAD)
		die("agent: bad request");
	receive(payload, header.size);
	payload[header.size] = '\0';
	job = &jobs[header.job];

	if (header.kind == KIND_START || header.kind == KIND_START_ON_TTY) {
		start(job, &header, payload);
	} else if (!job->pid) {
		return;
	} else if (header.kind == KIND_SIGNAL) {
		/* A job that has only just forked leads no group yet. */
		if (kill(-job->pid, (int)header.value))
			kill(job->pid, (int)header.value);
	} else if (header.size && header.size <= CHUNK) {
		memcpy(job->input, payload, header.size);
		job->input_size = header.size;
	} else {
		close_stream(job, 0);
	}
}

static void feed(struct job *job)
{
	ssize_t done = write(job->fds[0], job->input, job->input_size);

	if (done < 0 && errno == EAGAIN)
		return;
	if (done < 0)
		done = (ssize_t)job->input_size;
	job->input_size -= done;
	memmove(job->input, job->input + done, job->input_size);
	if (!job->input_size)
		tell(KIND_INPUT_TAKEN, job, 0, 0);
}

/* Returns whether there was any output. */
static int forward(struct job *job, int stream)
{
	static char data[CHUNK];
	ssize_t size = read(job->fds[stream], data, sizeof(data));

	if (size > 0) {
		tell(stream, job, 0, size);
		transmit(data, size);
	} else if (!size || errno != EAGAIN) {
		close_stream(job, stream);
	}
	return size > 0;
}

/* A job ends with its shell, even if a daemon of its own keeps the pipes. */
static void finish(struct job *job, int status)
{
	for (int stream = 1; stream < 3; stream++)
		for (int i = 0; i < 64 && forward(job, stream); i++)
			;
	for (int stream = 0; stream < 3; stream++)
		close_stream(job, stream);
	job->pid = 0;
	tell(KIND_EXITED, job,
	     WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
	     0);
}

static void reap(int signals)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (read(signals, &info, sizeof(info)) < 0)
		die("agent: signalfd");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (int i = 0; i < MAX_JOBS; i++)
			if (jobs[i].pid == pid)
				finish(&jobs[i], status);
}

static void serve(int signals)
{
	struct pollfd fds[2 + 3 * MAX_JOBS] = { { port, POLLIN, 0 },
						{ signals, POLLIN, 0 } };
	struct pollfd *streams = fds + 2;

	for (int i = 0; i < 3 * MAX_JOBS; i++) {
		const struct job *job = &jobs[i / 3];
		int wanted = job->pid && (i % 3 || job->input_size);

		streams[i].fd = wanted ? job->fds[i % 3] : -1;
		streams[i].events = i % 3 ? POLLIN : POLLOUT;
	}
	if (poll(fds, 2 + 3 * MAX_JOBS, -1) < 0)
		return;
	for (int i = 0; i < 3 * MAX_JOBS; i++) {
		if (streams[i].revents && i % 3)
			forward(&jobs[i / 3], i % 3);
		else if (streams[i].revents)
			feed(&jobs[i / 3]);
	}
	if (fds[1].revents)
		reap(signals);
	if (fds[0].revents & POLLIN)
		serve_host();
}

int main(int argc, char **argv)
{
	sigset_t child;
	int signals;

	port = argc == 2 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1;
	if (port < 0)
		die("agent: cannot open the port");
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, NULL);
	signals = signalfd(-1, &child, SFD_CLOEXEC);
	tell(KIND_READY, jobs, 0, 0);
	for (;;)
		serve(signals);
}
