// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the memory of another process. */
#include "runtimes/remote_memory.h"

#include <string.h>
#include <unistd.h>

#include "elf/byte_order.h"

bool remote_memory_read(const struct remote_memory *memory, uint64_t address,
			void *out, size_t size)
{
	if (!memory->bytes)
		return address >> 62 == 0 &&
		       pread(memory->fd, out, size, (off_t)address) ==
			       (ssize_t)size;
	if (address > memory->size || size > memory->size - address)
		return false;
	memcpy(out, memory->bytes + address, size);
	return true;
}

bool remote_memory_add(const struct remote_memory *memory, uint64_t address,
		       size_t size, struct buf *out)
{
	bool is_read = remote_memory_read(memory, address,
					  buf_reserve(out, size), size);

	buf_commit(out, is_read ? size : 0);
	return is_read;
}

bool remote_memory_number(const struct remote_memory *memory, uint64_t address,
			  size_t size, uint64_t *value)
{
	uint8_t bytes[sizeof(*value)];

	if (!remote_memory_read(memory, address, bytes, size))
		return false;
	*value = load_number(bytes, size, HOST_IS_BIG_ENDIAN);
	return true;
}

bool remote_memory_add_text(const struct remote_memory *memory,
			    uint64_t address, size_t size, struct buf *out)
{
	size_t before = out->size;

	if (!remote_memory_add(memory, address, size, out))
		return false;
	buf_truncate(out, before + strlen(out->data + before));
	return true;
}

uint64_t remote_memory_value(const struct remote_memory *memory,
			     uint64_t address, size_t size)
{
	uint64_t value;

	return remote_memory_number(memory, address, size, &value) ? value : 0;
}
