// SPDX-License-Identifier: GPL-2.0-or-later
/* A profile's strings, each stored once and as valid UTF-8. */
#include "profile/string_table.h"

#include "util/map.h"
#include "util/text.h"

#define BLOCK_SIZE 16384

void string_table_init(struct string_table *table)
{
	vec_push(&table->entries, { "", 0 });
}

void string_table_free(struct string_table *table)
{
	vec_for_each(block, &table->blocks)
		free(*block);
	vec_free(&table->blocks);
	vec_free(&table->entries);
	hash_index_free(&table->index);
}

static const char *keep_text(struct string_table *table, const char *text,
			     size_t size)
{
	char *copy;

	if (size >= BLOCK_SIZE / 4) {
		copy = xstrndup(text, size);
		vec_push(&table->blocks, copy);
		return copy;
	}
	if (size >= table->room_size) {
		table->room = xmalloc(BLOCK_SIZE);
		table->room_size = BLOCK_SIZE;
		vec_push(&table->blocks, table->room);
	}
	copy = memcpy(table->room, text, size);
	copy[size] = '\0';
	table->room += size + 1;
	table->room_size -= size + 1;
	return copy;
}

/* Gives 0 for a new text that is not UTF-8. One that is found needs no check. */
static uint32_t add_if_valid(struct string_table *table, const char *text,
			     size_t size)
{
	uint32_t hash = (uint32_t)hash_bytes(text, size, 0);
	struct index_slot *slot;

	hash_index_for_each(slot, &table->index, hash) {
		const struct sized_text *known =
			&table->entries.items[slot->number];

		if (known->size == size && !memcmp(known->text, text, size))
			return slot->number;
	}
	if (!text_is_utf8(text, size))
		return 0;
	vec_push(&table->entries, { keep_text(table, text, size), size });
	return hash_index_fill(&table->index, slot, hash,
			       table->entries.count - 1);
}

static uint32_t add_escaped(struct string_table *table, const char *text,
			    size_t size)
{
	AUTO_BUF struct buf fixed = { 0 };

	text_add_utf8(&fixed, text, size);
	return add_if_valid(table, fixed.data, fixed.size);
}

uint32_t string_table_add(struct string_table *table, const char *text,
			  size_t size)
{
	if (!size)
		return 0;
	return add_if_valid(table, text, size) ?:
						 add_escaped(table, text, size);
}
