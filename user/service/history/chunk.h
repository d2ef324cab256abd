/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The samples of one profile, packed, with ids of a record table for the rest. */
#ifndef EHPROF_SERVICE_HISTORY_CHUNK_H
#define EHPROF_SERVICE_HISTORY_CHUNK_H

#include "backend/event_types.h"
#include "profile/profile.h"
#include "service/history/record_table.h"

#define CHUNK_NR_GUESSES 2048

struct chunk {
	struct chunk *next;
	uint64_t interval; /* the number of the one that it is, or is a part of */
	int64_t start_ns, duration_ns; /* on CLOCK_BOOTTIME */
	uint32_t size, nr_parts;
	bool has_joined_times; /* one can stand for several samples */
	bool is_thinned, is_thinnest;
	uint8_t bytes[];
};

struct chunk_time {
	int64_t offset_ms;
	int64_t values[EVENT_NR_VALUES];
};

struct chunk_reader {
	/* Of the sample that was read last. */
	uint32_t thread;
	VEC(uint32_t) locations; /* root first */
	VEC(struct chunk_time) times;
	int64_t untimed[EVENT_NR_VALUES];

	/* Private. */
	const uint8_t *at, *end;
	struct chunk_time last;
	uint32_t guesses[CHUNK_NR_GUESSES];
};

/* Leaves out the labels that start with "__". The caller frees the result. */
struct chunk *chunk_pack(struct record_table *table,
			 const struct profile *profile);

/* @reader is all zero at first, and can be used for one chunk after another. */
void chunk_reader_start(struct chunk_reader *reader, const struct chunk *chunk);
/* Returns false after the last sample. */
bool chunk_reader_next(struct chunk_reader *reader);
void chunk_reader_free(struct chunk_reader *reader);

#endif
