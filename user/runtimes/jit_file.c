// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads a perf map or a jitdump as it grows. What a perf map holds at first
 * sight is read backwards: a line is right unless a later one replaces it, so
 * the names are right however little of a huge map there is time or room for.
 */
#include "runtimes/jit_file.h"

#include <string.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/thread.h"

/* Parsing and storing an entry takes as long as reading this many bytes. */
#define ENTRY_COST_BYTES 512
/* On a slow CPU the time counts instead. The rate is then under 1% of it. */
#define CPU_NS_PER_BYTE 2
/* A file's time is that of the last tick, which is at most 10 ms old. */
#define TICK_NS (12 * NS_PER_MS)
#define ROOM_TO_RESUME_BYTES (256u << 10)

void read_meter_start(struct read_meter *meter, struct jit_names *names,
		      unsigned int free_blocks)
{
	LOCKED(&name_budget_lock);

	*meter = (struct read_meter){
		.holder = jit_names_holder(names),
		.start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID),
		.free_blocks = free_blocks,
	};
	meter->allowance = name_budget_read_allowance(meter->holder);
}

static uint64_t meter_total(const struct read_meter *meter)
{
	uint64_t cpu_ns =
		clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - meter->start_cpu_ns;

	return MAX(meter->bytes, cpu_ns / CPU_NS_PER_BYTE);
}

bool read_meter_has_room(const struct read_meter *meter)
{
	return meter->free_blocks || meter_total(meter) < meter->allowance;
}

void read_meter_stop(const struct read_meter *meter)
{
	LOCKED(&name_budget_lock);

	name_budget_count_read(meter->holder, meter_total(meter));
}

struct reading {
	struct jit_file *file;
	struct jit_names *names;
	struct read_meter *meter;
	int fd;
	char *block;
};

/*
 * Free blocks are only for the end of a file, where its newest lines are. Spent
 * on the rest, they would be an allowance that grows with the number of processes.
 */
static bool may_read(const struct read_meter *meter, bool is_near_end)
{
	return (meter->free_blocks && is_near_end) ||
	       meter_total(meter) < meter->allowance;
}

static bool read_block(struct reading *reading, uint64_t offset, size_t size)
{
	reading->meter->bytes += size;
	reading->meter->free_blocks -= reading->meter->free_blocks > 0;
	return pread(reading->fd, reading->block, size, (off_t)offset) ==
	       (ssize_t)size;
}

static void count_entries(struct reading *reading)
{
	struct jit_position *position = &reading->file->position;

	reading->meter->bytes += position->nr_entries * ENTRY_COST_BYTES;
	position->nr_entries = 0;
}

static void keep_tail(struct reading *reading, uint64_t offset, size_t size)
{
	struct jit_file *file = reading->file;

	file->tail_size = MIN(size, JIT_TAIL_BYTES);
	file->tail_offset = offset + size - file->tail_size;
	memcpy(file->tail, reading->block + size - file->tail_size,
	       file->tail_size);
}

static bool was_rewritten(const struct jit_file *file, int fd,
			  const struct stat *now)
{
	const struct stat *before = &file->status;
	char tail[JIT_TAIL_BYTES];

	if (now->st_dev != before->st_dev || now->st_ino != before->st_ino ||
	    now->st_size < before->st_size)
		return true;
	if (now->st_size == before->st_size)
		return memcmp(&now->st_mtim, &before->st_mtim,
			      sizeof(now->st_mtim));
	return pread(fd, tail, file->tail_size, (off_t)file->tail_offset) !=
		       (ssize_t)file->tail_size ||
	       memcmp(tail, file->tail, file->tail_size);
}

/* Leaves out a hole at the end, which would read as gigabytes of zeros. */
static uint64_t end_of_data(int fd, const struct stat *status)
{
	off_t hole = lseek(fd, 0, SEEK_HOLE);

	if (hole < 0 || hole >= status->st_size ||
	    lseek(fd, hole, SEEK_DATA) >= 0)
		return (uint64_t)status->st_size;
	return (uint64_t)hole;
}

/* New entries came since the last look, and the last of them at the mtime. */
static void date_entries(struct jit_file *file, const struct stat *status)
{
	struct jit_position *position = &file->position;
	uint64_t age_ns = clock_wall_ns() -
			  (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND -
			  (uint64_t)status->st_mtim.tv_nsec;
	uint64_t now_ns = clock_monotonic_ns(), written_ns = now_ns - age_ns;

	position->time = (struct jit_time){ file->current_ns, now_ns, false };
	position->last_time = position->time;
	/* Some file systems keep whole seconds, and the clock may have been set. */
	if (!status->st_mtim.tv_nsec || age_ns > now_ns ||
	    written_ns + TICK_NS < file->current_ns)
		return;
	position->time.latest_ns = MIN(now_ns, written_ns + TICK_NS);
	position->last_time = position->time;
	position->last_time.earliest_ns = MAX(file->current_ns, written_ns);
}

/* Makes all the whole lines that are there now the older ones. */
static void start_at_end(struct reading *reading, uint64_t end)
{
	struct jit_position *position = &reading->file->position;
	size_t size = (size_t)MIN(end, JIT_BLOCK_BYTES);
	const char *newline;

	reading->file->first_time = position->time;
	reading->file->first_end = end;
	if (!read_block(reading, end - size, size))
		return;
	keep_tail(reading, end - size, size);
	newline = memrchr(reading->block, '\n', size);
	if (newline) {
		position->offset =
			end - size + (size_t)(newline + 1 - reading->block);
	} else if (size < end) {
		position->offset = end;
		position->in_long_line = true;
	}
	position->older_bytes = position->offset;
}

/* Returns false if the allowance ran out first. */
static bool read_newer(struct reading *reading, uint64_t end)
{
	struct jit_position *position = &reading->file->position;

	while (!position->broken && position->offset < end) {
		uint64_t offset = position->offset;
		size_t size = (size_t)MIN(end - offset, JIT_BLOCK_BYTES);

		if (!may_read(reading->meter,
			      end - offset <= (uint64_t)JIT_FREE_BLOCKS *
						      JIT_BLOCK_BYTES))
			return false;
		if (!read_block(reading, offset, size))
			break;
		keep_tail(reading, offset, size);
		(reading->file->is_dump ? jitdump_parse : perf_map_parse)(
			reading->names, position, reading->block, size);
		count_entries(reading);
		if (position->offset == offset)
			break;
	}
	return true;
}

static bool wants_older(const struct jit_file *file)
{
	LOCKED(&name_budget_lock);

	return file->position.older_bytes &&
	       (!file->is_full ||
		name_budget_free_bytes() >= ROOM_TO_RESUME_BYTES);
}

static void read_older(struct reading *reading)
{
	struct jit_file *file = reading->file;
	struct jit_position *position = &file->position;

	position->time = file->first_time;
	while (wants_older(file) &&
	       may_read(reading->meter,
			file->first_end - position->older_bytes <
				JIT_BLOCK_BYTES / 2)) {
		uint64_t end = position->older_bytes;
		size_t size = (size_t)MIN(end, JIT_BLOCK_BYTES);
		bool was_full = file->is_full;

		if (read_block(reading, end - size, size))
			file->is_full = !perf_map_parse_older(
				reading->names, position, reading->block, size);
		count_entries(reading);
		/* It cannot be read, or more room does not help. */
		if (position->older_bytes == end && was_full == file->is_full)
			position->older_bytes = 0;
	}
}

void jit_file_read(struct jit_file *file, struct jit_names *names, int fd,
		   const struct stat *status, uint64_t asked_ns,
		   struct read_meter *meter)
{
	AUTO_FREE char *block = xmalloc(JIT_BLOCK_BYTES);
	struct reading reading = { file, names, meter, fd, block };
	bool is_first = !file->status.st_mode;
	uint64_t end = end_of_data(fd, status);

	if (was_rewritten(file, fd, status)) {
		file->position = (struct jit_position){ 0 };
		file->tail_size = 0;
	}
	file->status = *status;
	file->position.end_offset = end;
	date_entries(file, status);
	if (is_first && !file->is_dump)
		start_at_end(&reading, end);
	file->is_behind = !read_newer(&reading, end);
	if (!file->is_behind)
		file->current_ns = asked_ns;
	read_older(&reading);
}

bool jit_file_has_backlog(const struct jit_file *file)
{
	return file->is_behind || wants_older(file);
}
