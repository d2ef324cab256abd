// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the kernel says of this process, by the system calls that the loader makes
 * too. Those are made directly: the C library's would be cancellation points.
 */
#include "preload.h"

#include <fcntl.h>
#include <sys/syscall.h>

#define LINE_BYTES 512

typedef void line_fn(void *context, const char *line, size_t length);

/* Leaves out a line that is too long. */
static void read_lines(const char *path, line_fn *each, void *context)
{
	long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	char buffer[LINE_BYTES];
	size_t held = 0;
	bool skips = false;
	long got;

	if (fd < 0)
		return;
	while ((got = syscall(SYS_read, fd, buffer + held,
			      sizeof(buffer) - held)) > 0) {
		size_t start = 0, end = held + (size_t)got;

		for (size_t at = held; at < end; at++) {
			if (buffer[at] != '\n')
				continue;
			if (!skips)
				each(context, buffer + start, at + 1 - start);
			skips = false;
			start = at + 1;
		}
		held = (end - start) % sizeof(buffer);
		skips |= end - start == sizeof(buffer);
		__builtin_memmove(buffer, buffer + start, held);
	}
	syscall(SYS_close, fd);
}

unsigned long parse_decimal(const char **text)
{
	unsigned long number = 0;

	while (**text == ' ' || **text == '\t')
		++*text;
	for (; **text >= '0' && **text <= '9'; ++*text)
		number = number < ~0UL / 16 ?
				 number * 10 + (unsigned long)(**text - '0') :
				 ~0UL;
	return number;
}

const char *skip_prefix(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

struct wanted_number {
	const char *key;
	unsigned long value;
};

static void take_number(void *context, const char *line, size_t length)
{
	struct wanted_number *wanted = context;
	const char *rest = skip_prefix(line, wanted->key);

	if (rest)
		wanted->value = parse_decimal(&rest);
}

unsigned long proc_number(const char *path, const char *key)
{
	struct wanted_number wanted = { key };

	read_lines(path, take_number, &wanted);
	return wanted.value;
}

uint64_t proc_limit(int resource)
{
	uint64_t limits[2] = { UINT64_MAX };

	syscall(SYS_prlimit64, 0L, (long)resource, NULL, limits);
	return limits[0];
}

long proc_open_memory(void)
{
	return syscall(SYS_openat, AT_FDCWD, "/proc/self/mem",
		       O_RDWR | O_CLOEXEC);
}

/* Of pread64() and pwrite64(). Some 32-bit CPUs want a pair at an even place. */
#if __SIZEOF_LONG__ == 8
#define AT_OFFSET(offset) offset
#elif defined(__i386__)
#define AT_OFFSET(offset) offset, 0
#elif __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define AT_OFFSET(offset) 0, 0, offset
#else
#define AT_OFFSET(offset) 0, offset, 0
#endif

/*
 * mprotect() would have to make some pages writable and executable at once, which
 * SELinux and systemd forbid. The word is read first, since under an emulator the
 * file can have other addresses than the program.
 */
bool proc_write_word(long memory, const uintptr_t *word, uintptr_t value)
{
	uintptr_t seen = 0;

	syscall(SYS_pread64, memory, &seen, sizeof(seen), AT_OFFSET(word));
	return seen == *word && syscall(SYS_pwrite64, memory, &value,
					sizeof(value), AT_OFFSET(word)) > 0;
}

static void take_name(void *name, const char *line, size_t length)
{
	__builtin_memcpy(name, line, length < 16 ? length - 1 : 15);
}

void proc_read_name(char name[16])
{
	read_lines("/proc/self/comm", take_name, name);
}

static void take_code(void *context, const char *line, size_t length)
{
	struct heap_map_list *list = context;
	size_t at = 0, size = list->size;

	while (at + 3 < length && line[at] != ' ')
		at++;
	if (at + 3 >= length || line[at + 3] != 'x' ||
	    size > sizeof(list->text) - length)
		return;
	__builtin_memmove(list->text + size, line, length);
	list->size = (uint32_t)(size + length);
}

void proc_list_code(enum heap_list which)
{
	struct heap_header *header = this_process.region;
	struct heap_map_list *list = region_list(header, which);
	uint32_t sequence = load(&list->sequence) & ~1U;
	KEEP_ERRNO;

	if (this_process.is_sandboxed ||
	    !replace(&list->sequence, sequence, sequence + 1))
		return;
	list->epoch = load(&header->epoch);
	list->size = 0;
	read_lines("/proc/self/maps", take_code, list);
	if (load(&this_process.unloading) ||
	    list->epoch != load(&header->epoch))
		list->size = 0;
	store(&list->sequence, sequence + 2);
}
