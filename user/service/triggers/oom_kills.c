// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel's log names each victim, in every release, and costs nothing to wait
 * on. Where it cannot be read, there is a count in /proc/vmstat from Linux 4.13.
 */
#include "service/triggers/oom_kills.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "service/triggers/machine_load.h"
#include "util/file.h"
#include "util/text.h"

#define MAX_RECORD_BYTES 8192
/* Higher priorities have another facility, and were written by a program. */
#define LAST_KERNEL_PRIORITY 7
#define KILLED "Killed process "
#define COUNT_LABEL "\noom_kill "

static bool read_count(uint64_t *count)
{
	AUTO_BUF struct buf text = { 0 };

	error_free(file_read("/proc/vmstat", 1 << 16, &text));
	*count = machine_load_number(buf_text(&text), COUNT_LABEL);
	return strstr(buf_text(&text), COUNT_LABEL);
}

struct error *oom_kills_open(struct oom_kills *self)
{
	struct error *err;

	self->log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (self->log >= 0 && lseek(self->log, 0, SEEK_END) >= 0)
		return NULL;
	err = error_from_errno("cannot read /dev/kmsg");
	close_at(&self->log);
	if (!read_count(&self->count))
		return err;
	error_free(err);
	return NULL;
}

bool oom_kills_parse(const char *record, struct task_name *victim)
{
	const char *text = strchr(record, ';');
	const char *killed = text ? strstr(text, KILLED) : NULL;
	const char *end = killed ? strstr(killed, " total-vm:") : NULL;
	unsigned long pid;
	char *name;

	if (!end || strtoul(record, NULL, 10) > LAST_KERNEL_PRIORITY)
		return false;
	pid = strtoul(killed + strlen(KILLED), &name, 10);
	if (!pid || pid > INT32_MAX || name >= end ||
	    !text_starts_with(name, " ("))
		return false;
	name += strlen(" (");
	end = memrchr(name, ')', (size_t)(end - name));
	if (!end)
		return false;
	victim->pid = (pid_t)pid;
	text_copy(victim->comm, sizeof(victim->comm), name,
		  (size_t)(end - name));
	return true;
}

bool oom_kills_next(struct oom_kills *self, struct task_name *victim)
{
	uint64_t before = self->count;
	AUTO_FREE char *record = NULL;

	*victim = (struct task_name){ 0 };
	if (self->log < 0) {
		if (!read_count(&self->count))
			self->count = before;
		return self->count > before;
	}
	record = xmalloc(MAX_RECORD_BYTES + 1);
	for (;;) {
		ssize_t size = read(self->log, record, MAX_RECORD_BYTES);

		/* Records were overwritten, and the next read gives the oldest. */
		if (size < 0 && errno == EPIPE)
			continue;
		if (size < 0 && errno == EAGAIN)
			return false;
		if (size <= 0)
			break;
		record[size] = '\0';
		if (oom_kills_parse(record, victim))
			return true;
	}
	/* A log that fails would be ready to read for ever. */
	close_at(&self->log);
	read_count(&self->count);
	return false;
}
