// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A look takes the new samples from the ring, and then compares the list of live
 * blocks with the last one. So a reader that falls behind misses allocations, which
 * it counts as lost, but never a free, and no block that is still in use.
 */
#include "recorder/heap/heap_process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "recorder/task_cgroups.h"
#include "runtimes/procfs.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#ifndef F_ADD_SEALS
#define F_ADD_SEALS 1033
#define F_SEAL_WRITE 8
#endif

#define MAX_MAPS_BYTES (16 << 20)
#define MAX_SAMPLE_MAPPINGS 128
/* Another reader has this long to take a sample that this one has read. */
#define RELEASE_LAG_NS NS_PER_SECOND
/* Code that is also writable changes no figure in /proc. */
#define RELIST_NS (5 * NS_PER_SECOND)

struct known_block {
	uint32_t serial; /* 0 for none */
	bool is_mapping;
};

struct scan {
	struct heap_process *process;
	struct heap_look *look;
	uint64_t now_ns;
	bool is_alive, is_described;
	uint32_t first_serial; /* those after it are new */
	VEC(uint32_t) live;
	struct buf record;

	/* Of the record in hand. */
	uint32_t epoch;
	VEC(struct ehprof_mapping) mappings;
};

static void scan_free(struct scan *scan)
{
	vec_free(&scan->live);
	vec_free(&scan->mappings);
	buf_free(&scan->record);
}

/* A file cannot be sealed while anybody has it mapped for writing. */
static bool is_alive(const struct heap_process *process)
{
	char byte;

	if (process->file_inode)
		return fcntl(process->region.fd, F_ADD_SEALS, F_SEAL_WRITE) &&
		       errno == EBUSY;
	return region_read(&process->region, 0, &byte, 1);
}

static void add_own_list(struct heap_process *process, enum heap_list which)
{
	AUTO_BUF struct buf text = { 0 };
	uint32_t epoch;

	if (!region_read_list(&process->region, which, &text, &epoch))
		return;
	if (which == HEAP_LIST_START)
		mapped_code_add(&process->code, text.data, 0,
				HEAP_EPOCH_UNKNOWN, false);
	else if (epoch != HEAP_EPOCH_UNKNOWN)
		mapped_code_add(&process->code, text.data, epoch, epoch, false);
}

/* The pid may have gone on to another program, and a library may have gone. */
static bool add_kernel_list(struct heap_process *process)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/maps", process->user.pid);
	AUTO_FREE char *own_file =
		xasprintf(" %llu ", (unsigned long long)process->file_inode);
	AUTO_BUF struct buf text = { 0 };
	struct heap_header after;

	error_free(file_read(path, MAX_MAPS_BYTES, &text));
	if (!text.size ||
	    (process->file_inode && !strstr(text.data, own_file)) ||
	    !region_read_header(&process->region, &after) ||
	    after.epoch != process->header.epoch ||
	    after.epoch == HEAP_EPOCH_UNKNOWN)
		return false;
	mapped_code_add(&process->code, text.data, after.epoch, after.epoch,
			true);
	return true;
}

static void read_identity(struct scan *scan, const struct procfs_status *status)
{
	struct heap_process *process = scan->process;
	AUTO_FREE char *link = xasprintf("/proc/%d/exe", process->user.pid);
	AUTO_BUF struct buf comm = { 0 };
	char path[PATH_MAX] = "";

	process->user.uid = status->uids[ID_FILES];
	process->user.gid = status->gids[ID_FILES];
	process->sample.parent_pid = (uint32_t)status->parent;
	if (procfs_read(process->user.pid, "comm", &comm))
		text_copy(process->sample.process_comm, 16, comm.data,
			  comm.size - 1);
	if (!scan->look->describes)
		return;
	process->sample.cgroup_set = task_cgroups_hash(process->user.pid);
	if (!process->executable && readlink(link, path, sizeof(path) - 1) > 0)
		process->executable = xstrdup(path);
}

/* Brings all that the new samples need up to date. */
static void describe(struct scan *scan)
{
	struct heap_process *process = scan->process;
	struct ehprof_sample *sample = &process->sample;
	struct procfs_status status;
	bool is_there = scan->is_alive &&
			procfs_status(process->user.pid, &status);
	bool is_stale = !is_there || !process->listed_ns ||
			process->header.epoch != process->listed_epoch ||
			status.library_kib != process->listed_kib ||
			scan->now_ns - process->listed_ns > RELIST_NS;

	scan->is_described = true;
	if (!process->code.list.count) {
		add_own_list(process, HEAP_LIST_START);
		text_copy(sample->process_comm, 16, process->header.comm, 16);
	}
	if (is_stale) {
		add_own_list(process, HEAP_LIST_UNLOAD);
		add_own_list(process, HEAP_LIST_EXIT);
	}
	if (is_stale && is_there && add_kernel_list(process)) {
		process->listed_epoch = process->header.epoch;
		process->listed_kib = status.library_kib;
		process->listed_ns = scan->now_ns;
	}
	/* Else it could be the next program's. */
	if (is_there && is_alive(process))
		read_identity(scan, &status);
	sample->pid = sample->tid = (uint32_t)process->user.pid;
	sample->uid = process->user.uid;
	sample->gid = process->user.gid;
	sample->exec_id = process->exec_id;
	strncpy(sample->comm, sample->process_comm, sizeof(sample->comm));
	if (process->executable)
		sample->executable = code_files_name_id(scan->look->files,
							process->executable);
}

/* An unwind can only come upon addresses that the record holds. */
static void note_word(void *context, uint64_t word)
{
	struct scan *scan = context;
	struct heap_process *process = scan->process;
	struct code_mapping *code = mapped_code_find(
		&process->code, (word & ~process->header.pointer_mask) - 1,
		scan->epoch);
	uint32_t id = 0;

	if (!code || scan->mappings.count == MAX_SAMPLE_MAPPINGS)
		return;
	vec_for_each(known, &scan->mappings)
		if (known->start == code->start)
			return;
	if (code->path &&
	    !(id = code_files_id(scan->look->files, code, &process->user,
				 process->region.isa)))
		return;
	vec_push(&scan->mappings,
		 { code->start, code->end,
		   id ? EHPROF_FRAME(id, code->offset) - code->start : 0 });
}

/*
 * A block of S bytes is sampled with the chance 1 - e^(-S/rate), and stands for the
 * inverse of that. Rounding by chance keeps sums unbiased, and is the same for all
 * readers.
 */
static uint32_t count_of(const struct heap_record *record)
{
	double ratio = (double)record->size / record->rate;
	double chance = 1, sum = 0, term = ratio;
	uint64_t noise = hash_mix(hash_mix(record->time_ns, record->serial), 1);

	/* The series for e^x - 1 spares the small reader a library. */
	for (int i = 2; ratio < 20 && term > sum * 1e-9; i++) {
		sum += term;
		term *= ratio / i;
	}
	if (ratio < 20)
		chance = sum / (sum + 1);
	return (uint32_t)(1 / chance + (double)(noise & 0xffffff) / 0x1000000);
}

static uint64_t id_of(const struct heap_process *process, uint32_t serial)
{
	return (uint64_t)process->exec_id << 32 | serial;
}

static bool is_live(const struct scan *scan, uint32_t chunk, uint32_t serial)
{
	return chunk < scan->live.count && scan->live.items[chunk] == serial;
}

static uint64_t size_now(const struct heap_record *record)
{
	return (int32_t)record->pages > 0 ?
		       (uint64_t)record->pages << HEAP_PAGE_SHIFT :
		       record->size;
}

static void find_hooks(const struct scan *scan, struct heap_block *block)
{
	const struct heap_header *header = &scan->process->header;

	vec_for_each(code, &scan->mappings) {
		if (header->hooks_start - code->start <
		    code->end - code->start) {
			block->first_hook = header->hooks_start + code->bias;
			block->hooks_size = (uint32_t)(header->hooks_end -
						       header->hooks_start);
		}
	}
}

static void take_record(struct scan *scan, uint32_t chunk, uint32_t serial)
{
	struct heap_process *process = scan->process;
	const struct heap_record *record;
	struct added_block added = { .isa = process->region.isa };

	if (!region_read_record(&process->region, chunk, serial, &scan->record))
		return;
	record = (const void *)scan->record.data;
	if (!scan->is_described)
		describe(scan);
	scan->epoch = record->epoch;
	scan->mappings.count = 0;
	vec_reserve(&scan->mappings, 1);
	record_for_each_word(record, added.isa, note_word, scan);
	added.block = (struct heap_block){
		.id = id_of(process, serial),
		.size = record->size,
		.time_ns = MIN(record->time_ns, scan->now_ns),
		.count = count_of(record),
		.is_live = is_live(scan, chunk, serial),
		.is_new = heap_serial_is_after(serial, scan->first_serial),
	};
	find_hooks(scan, &added.block);
	added.sample = process->sample;
	added.pointer_mask = process->header.pointer_mask;
	added.nr_mappings = (uint32_t)scan->mappings.count;
	heap_changes_add_block(&scan->look->changes, &added,
			       scan->mappings.items, &scan->record);
	if (added.block.is_live)
		process->known.items[chunk] =
			(struct known_block){ serial, record->pages };
	if (added.block.is_live && size_now(record) != record->size)
		heap_changes_add(&scan->look->changes, HEAP_BLOCK_RESIZED,
				 added.block.id, size_now(record));
	if (added.block.is_new) {
		scan->look->nr_samples++;
		process->unread_weight -=
			heap_rough_weight(record->size, record->rate);
	}
}

static bool has_room(struct scan *scan)
{
	scan->process->is_behind |= scan->look->changes.size >=
				    scan->look->room;
	return !scan->process->is_behind;
}

static void take_frees(struct scan *scan, bool has_resizes)
{
	struct heap_process *process = scan->process;

	for (uint32_t chunk = 0; chunk < process->known.count; chunk++) {
		struct known_block *known = &process->known.items[chunk];
		uint64_t id = id_of(process, known->serial);

		if (known->serial && !is_live(scan, chunk, known->serial)) {
			heap_changes_add(&scan->look->changes,
					 HEAP_BLOCK_RESIZED, id, 0);
			*known = (struct known_block){ 0 };
		} else if (known->is_mapping && has_resizes &&
			   region_read_record(&process->region, chunk,
					      known->serial, &scan->record)) {
			heap_changes_add(&scan->look->changes,
					 HEAP_BLOCK_RESIZED, id,
					 size_now((void *)scan->record.data));
		}
	}
}

/* @entries are those that follow the last serial that was read. */
static void take_ring(struct scan *scan, const struct heap_ring_entry *entries,
		      uint32_t count)
{
	struct heap_process *process = scan->process;

	for (uint32_t i = 0; i < count && has_room(scan); i++) {
		uint32_t serial = process->read_serial + 1;

		/* Its thread has not got that far. It has until the next look. */
		if (serial && scan->is_alive &&
		    heap_serial_is_after(serial, entries[i].serial) &&
		    process->waited_serial != serial) {
			process->waited_serial = serial;
			return;
		}
		if (serial && entries[i].serial == serial && entries[i].link)
			take_record(scan, entries[i].link - 1, serial);
		process->read_serial = serial;
	}
}

/* The blocks that the ring no longer had, or that are older than the reader. */
static void take_rest(struct scan *scan)
{
	struct heap_process *process = scan->process;

	for (uint32_t chunk = 0; chunk < scan->live.count; chunk++) {
		uint32_t serial = scan->live.items[chunk];

		if (serial && process->known.items[chunk].serial != serial &&
		    /* A serial that is far ahead is an old one that has wrapped. */
		    serial - process->read_serial - 1 > 1U << 24 &&
		    has_room(scan))
			take_record(scan, chunk, serial);
	}
}

static bool read_ring(struct heap_process *process,
		      struct heap_ring_entry *entries, uint32_t count)
{
	uint32_t size = heap_ring_entries(process->region.nr_chunks);
	uint32_t first = (process->read_serial + 1) % size;
	uint32_t part = MIN(count, size - first);

	return region_read(&process->region,
			   HEAP_RING_OFFSET + first * sizeof(*entries), entries,
			   part * sizeof(*entries)) &&
	       region_read(&process->region, HEAP_RING_OFFSET, entries + part,
			   (count - part) * sizeof(*entries));
}

static bool read_live(struct scan *scan)
{
	struct heap_process *process = scan->process;
	size_t count = process->header.chunks_touched;

	if (count > process->known.count) {
		size_t more = count - process->known.count;

		vec_reserve(&process->known, more);
		memset(process->known.items + process->known.count, 0,
		       more * sizeof(struct known_block));
		process->known.count = count;
	}
	vec_reserve(&scan->live, count + 1);
	scan->live.count = count;
	return region_read(&process->region,
			   heap_live_offset(process->region.nr_chunks),
			   scan->live.items, count * sizeof(uint32_t));
}

static void take_changes(struct scan *scan, bool has_resizes)
{
	struct heap_process *process = scan->process;
	struct heap_look *look = scan->look;
	uint32_t count = MIN(process->header.serial - process->read_serial,
			     heap_ring_entries(process->region.nr_chunks));
	AUTO_FREE struct heap_ring_entry *entries =
		xcalloc(count + 1, sizeof(*entries));
	uint32_t passed;

	scan->first_serial = process->read_serial;
	process->read_serial = process->header.serial - count;
	process->is_behind = false;
	if (read_ring(process, entries, count) && read_live(scan)) {
		take_frees(scan, has_resizes);
		/* A process that outruns the reader must not keep it from these. */
		take_rest(scan);
		process->lacks_blocks = process->is_behind;
		take_ring(scan, entries, count);
		take_rest(scan);
	}
	passed = process->read_serial - scan->first_serial;
	look->nr_lost = passed - MIN(passed, look->nr_samples);
	/* Only the total weight is known, so what is still to be read keeps its share. */
	if (look->nr_lost && (int32_t)process->unread_weight > 0) {
		uint64_t lost = process->unread_weight * look->nr_lost /
				(look->nr_lost + (process->header.serial -
						  process->read_serial));

		look->lost_bytes = lost * HEAP_WEIGHT_UNIT;
		process->unread_weight -= (uint32_t)lost;
	}
}

static void renew_lease(const struct scan *scan)
{
	struct heap_process *process = scan->process;

	if (scan->now_ns - process->marked_ns >= RELEASE_LAG_NS) {
		process->released_serial = process->marked_serial;
		process->marked_serial = process->read_serial;
		process->marked_ns = scan->now_ns;
	}
	region_write_lease(&process->region,
			   &(struct heap_lease){
				   (uint32_t)(scan->now_ns / NS_PER_SECOND) + 1,
				   scan->look->rate, process->read_serial,
				   process->released_serial });
}

/* What a child has only inherited was never its leak. */
static void end(struct heap_process *process, struct heap_look *look)
{
	uint32_t inherited = process->header.fork_serial;

	look->has_ended = true;
	vec_for_each(known, &process->known)
		if (known->serial &&
		    (!look->keeps_last_state ||
		     (inherited &&
		      !heap_serial_is_after(known->serial, inherited))))
			heap_changes_add(&look->changes, HEAP_BLOCK_RESIZED,
					 id_of(process, known->serial), 0);
}

void heap_process_look(struct heap_process *process, struct heap_look *look)
{
	CLEANUP(scan_free)
	struct scan scan = { process, look, .is_alive = is_alive(process) };
	struct heap_header before = process->header, header;

	if (!region_read_header(&process->region, &header)) {
		end(process, look);
		return;
	}
	scan.now_ns = clock_monotonic_ns();
	process->header = header;
	process->unread_weight += header.weight - before.weight;
	if (!process->has_begun || process->skips_past) {
		process->read_serial = process->skips_past ? header.serial :
							     header.fork_serial;
		process->marked_serial = process->read_serial;
		process->unread_weight = process->skips_past ? 0 :
							       header.weight;
		process->has_begun = process->is_behind = true;
		process->skips_past = false;
	}
	if (scan.is_alive)
		renew_lease(&scan);
	if (process->is_behind || header.serial != process->read_serial ||
	    header.frees != before.frees || header.resizes != before.resizes)
		take_changes(&scan, header.resizes != before.resizes);
	if (scan.is_alive && look->nr_samples + look->nr_lost)
		renew_lease(&scan);
	look->missed_frees = header.missed_frees - before.missed_frees;
	look->untracked = header.untracked - before.untracked;
	if (!scan.is_alive && !process->is_behind)
		end(process, look);
}

void heap_process_free(struct heap_process *process)
{
	close_at(&process->region.fd);
	vec_free(&process->known);
	mapped_code_free(&process->code);
	free(process->executable);
}
