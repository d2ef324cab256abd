/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile's strings, each stored once and as valid UTF-8. */
#ifndef EHPROF_PROFILE_STRING_TABLE_H
#define EHPROF_PROFILE_STRING_TABLE_H

#include "util/hash_index.h"
#include "util/vec.h"

struct sized_text {
	const char *text; /* ends with NUL, and holds no other */
	size_t size;
};

struct string_table {
	VEC(struct sized_text) entries; /* the first is empty */

	/* Private. */
	struct hash_index index;
	VEC(char *) blocks; /* that hold the texts */
	char *room;
	size_t room_size;
};

/* @table must be all zero. */
void string_table_init(struct string_table *table);
void string_table_free(struct string_table *table);
/* Gives the index of @text, which must hold no NUL. Invalid UTF-8 is escaped. */
uint32_t string_table_add(struct string_table *table, const char *text,
			  size_t size);

#endif
