/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory of another process. Reading it may block. */
#ifndef EHPROF_RUNTIMES_REMOTE_MEMORY_H
#define EHPROF_RUNTIMES_REMOTE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/buf.h"

struct remote_memory {
	int fd; /* /proc/PID/mem, or -1 */
	/* If set, these stand for the memory from address 0 on. */
	const uint8_t *bytes;
	size_t size;
};

bool remote_memory_read(const struct remote_memory *memory, uint64_t address,
			void *out, size_t size);
/* Appends them to @out. */
bool remote_memory_add(const struct remote_memory *memory, uint64_t address,
		       size_t size, struct buf *out);
/* Likewise, up to the first NUL among them. */
bool remote_memory_add_text(const struct remote_memory *memory,
			    uint64_t address, size_t size, struct buf *out);
/* As the next, but it gives 0 if that fails. */
uint64_t remote_memory_value(const struct remote_memory *memory,
			     uint64_t address, size_t size);
/* A number of @size bytes, at most 8. */
bool remote_memory_number(const struct remote_memory *memory, uint64_t address,
			  size_t size, uint64_t *value);

#endif
