/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads V8's objects out of a running process. An object goes by its tagged pointer,
 * and a read that fails gives 0, which is neither an object nor a valid type.
 */
#ifndef EHPROF_RUNTIMES_V8_V8_OBJECTS_H
#define EHPROF_RUNTIMES_V8_V8_OBJECTS_H

#include "runtimes/v8/v8_layout.h"

#define V8_WORD 8
#define V8_KNOWN_MAPS 64

struct v8_objects {
	const struct v8_layout *at;
	const struct remote_memory *memory;
	/* In bytes. A process chooses how much there is to read, so this runs out. */
	int64_t allowance;
	/* The types that matter here have maps that never move. */
	struct v8_known_map {
		uint64_t map;
		int32_t type;
	} known_maps[V8_KNOWN_MAPS];
};

static inline bool v8_is_object(uint64_t value)
{
	return (value & (V8_WORD - 1)) == 1 && !(value >> 56);
}

static inline bool v8_is_smi(uint64_t value)
{
	return !(uint32_t)value;
}

static inline int32_t v8_smi(uint64_t value)
{
	return (int32_t)(value >> 32);
}

static inline uint64_t v8_field_address(uint64_t object, int64_t offset)
{
	return object - 1 + (uint64_t)offset;
}

bool v8_read(struct v8_objects *objects, uint64_t address, void *out,
	     size_t size);
/* Appends them to @out. */
bool v8_read_more(struct v8_objects *objects, uint64_t address, size_t size,
		  struct buf *out);
uint64_t v8_word(struct v8_objects *objects, uint64_t address);
/* 0 unless @object is one. */
uint64_t v8_field(struct v8_objects *objects, uint64_t object, int32_t offset);
/* -1 unless @object is one. */
int32_t v8_type(struct v8_objects *objects, uint64_t object);
/* @object if it has that type, or else 0. */
uint64_t v8_as(struct v8_objects *objects, uint64_t object, int32_t type);
/* 0 if the array has no such element. A weak pointer is given as a plain one. */
uint64_t v8_element(struct v8_objects *objects, uint64_t array, int64_t index);
/* Appends the contents of an array of bytes, unless there are too many. */
bool v8_read_bytes(struct v8_objects *objects, uint64_t array, struct buf *out);

/* Takes some of a string's characters, which are of one byte or two. */
typedef void v8_text_fn(void *context, const uint8_t *bytes, size_t count,
			size_t width);

/* -1 unless @object is a string. */
int32_t v8_string_length(struct v8_objects *objects, uint64_t object);
/*
 * Passes on up to @most characters of the string that the word at @slot points to.
 * Fails if there is none, or if it has moved meanwhile.
 */
bool v8_read_string(struct v8_objects *objects, uint64_t slot, size_t most,
		    v8_text_fn *take, void *context);
/* Appends the start of such a string in UTF-8, or nothing if it is something else. */
bool v8_read_name(struct v8_objects *objects, uint64_t slot, struct buf *out);

#endif
