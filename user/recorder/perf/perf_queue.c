// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses perf's records, and sorts them. */
#include "recorder/perf/perf_queue.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "util/clock.h"
#include "util/text.h"

/* A ring with less room may have refused a record, as one can hold a whole path. */
#define LARGEST_TASK_RECORD 4352
/* The monotonic clock is slewed by up to one part in this. */
#define MOST_DRIFT 2000

struct task_record {
	struct perf_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

struct comm_record {
	struct perf_header header;
	uint32_t pid, tid;
	char name[];
};

/* The older kind has its path in the place of @major. */
struct mmap_record {
	struct perf_header header;
	uint32_t pid, tid;
	uint64_t start, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

struct sample_record {
	struct perf_header header;
	uint32_t pid, tid;
	uint64_t time, id, period, nr_frames;
	/* Then the registers' ABI and values, and the stack between two sizes. */
	uint64_t words[];
};

struct lost_record {
	struct perf_header header;
	uint64_t id, count;
};

static struct perf_entry *add(struct perf_queue *self, enum entry_kind kind,
			      uint64_t time, size_t more_bytes)
{
	struct perf_entry *entry = xmalloc(sizeof(*entry) + more_bytes);

	*entry = (struct perf_entry){
		kind,
		.bytes = (uint32_t)(sizeof(*entry) + more_bytes),
		.time = time,
		.serial = self->nr_entries++,
		.read_ns = self->read_ns,
	};
	self->bytes += entry->bytes;
	self->newest_time = MAX(self->newest_time, time);
	vec_push(&self->entries, entry);
	return entry;
}

static void copy_kernel_frames(struct perf_sample *sample,
			       const struct sample_record *record)
{
	for (size_t i = 0; i < record->nr_frames &&
			   sample->nr_kernel < EHPROF_MAX_KERNEL_FRAMES;
	     i++)
		if (record->words[i] < PERF_CONTEXT_MAX)
			sample->words[sample->nr_kernel++] = record->words[i];
}

static void add_sample(struct perf_queue *self,
		       const struct sample_record *record)
{
	const struct perf_regs_format *format = &self->events->regs;
	size_t nr_words = (record->header.size - sizeof(*record)) / 8, at;
	struct perf_sample head = {
		.weight = record->period,
		.attach = (uint32_t)map_get_number(&self->events->attaches,
						   record->id),
		.in_user =
			(record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
			PERF_RECORD_MISC_USER,
	};
	const uint64_t *words = record->words, *values;
	struct perf_entry *entry;
	uint64_t abi;

	if (record->nr_frames >= nr_words)
		return;
	at = (size_t)record->nr_frames;
	abi = words[at++];
	values = words + at;
	at += abi ? (size_t)__builtin_popcountll(format->mask) : 0;
	if (at >= nr_words || (words[at] && words[at] / 8 + 1 >= nr_words - at))
		return;
	head.asked_bytes = (uint32_t)words[at++];
	if (head.asked_bytes)
		head.stack_bytes = (uint32_t)MIN(
			words[at + head.asked_bytes / 8], head.asked_bytes);
	head.has_user_side = abi;
	if (abi)
		perf_regs_from_sample(format, values,
				      abi == PERF_SAMPLE_REGS_ABI_32,
				      head.in_user, &head.regs);

	entry = add(self, ENTRY_SAMPLE, record->time,
		    sizeof(head) + (size_t)record->nr_frames * 8 +
			    head.stack_bytes);
	entry->pid = record->pid;
	entry->tid = record->tid;
	entry->sample = memcpy(entry + 1, &head, sizeof(head));
	copy_kernel_frames(entry->sample, record);
	memcpy(entry->sample->words + entry->sample->nr_kernel, words + at,
	       head.stack_bytes);
	self->sampled_weight += head.weight;
	self->nr_samples++;
}

static void read_sample_record(void *context, struct perf_ring *ring,
			       const struct perf_header *record)
{
	struct perf_queue *self = context;

	self->ring_bytes += record->size;
	if (record->type == PERF_RECORD_SAMPLE &&
	    record->size >= sizeof(struct sample_record))
		add_sample(self, (const void *)record);
	else if (record->type == PERF_RECORD_LOST &&
		 record->size >= sizeof(struct lost_record))
		self->nr_lost += ((const struct lost_record *)record)->count;
	else if (record->type == PERF_RECORD_THROTTLE)
		self->nr_throttles++;
}

static void add_fork(struct perf_queue *self, const struct task_record *record,
		     uint64_t time)
{
	struct perf_entry *entry = add(self, ENTRY_FORK, time, 0);

	entry->pid = record->pid;
	entry->tid = record->tid;
	entry->parent.pid = record->parent_pid;
	entry->parent.tid = record->parent_tid;
}

static void add_comm(struct perf_queue *self, const struct comm_record *record,
		     uint64_t time)
{
	struct perf_entry *entry = add(self, ENTRY_RENAME, time, 0);

	if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
		entry->kind = ENTRY_EXEC;
	else if (!self->events->marks_execs && record->pid == record->tid)
		entry->kind = ENTRY_MAYBE_EXEC;
	entry->pid = record->pid;
	entry->tid = record->tid;
	text_copy(entry->name, sizeof(entry->name), record->name,
		  record->header.size - sizeof(*record) - sizeof(time));
}

/* An estimate that is too high only lets a file change unseen for a moment longer. */
static uint64_t wall_ns_of(const struct perf_queue *self, uint64_t time)
{
	uint64_t now_ns = clock_monotonic_ns(), wall_ns = clock_wall_ns();

	if (!self->events->has_monotonic_clock && !self->offset_known_ns)
		return wall_ns;
	return wall_ns -
	       (now_ns - MIN(now_ns, time + (uint64_t)self->offset_ns));
}

static void add_mmap(struct perf_queue *self, const struct mmap_record *record,
		     uint64_t time)
{
	bool has_inode = record->header.type == PERF_RECORD_MMAP2;
	size_t at = has_inode ? sizeof(*record) :
				offsetof(struct mmap_record, major);
	AUTO_FREE char *path = NULL;
	struct perf_entry *entry;
	struct code_place place;

	if (record->header.size < at + sizeof(time))
		return;
	path = xstrndup((const char *)record + at,
			record->header.size - at - sizeof(time));
	place = (struct code_place){ record->tid, record->start,
				     record->start + record->size,
				     record->offset, .path = path };
	if (has_inode) {
		place.device = makedev(record->major, record->minor);
		place.inode = record->inode;
	}
	entry = add(self, ENTRY_MMAP, time, 0);
	entry->pid = record->pid;
	entry->tid = record->tid;
	entry->range = (struct pending_range){
		place.start, place.end,
		file_lookup_start(self->lookups, &place,
				  has_inode && record->flags & MAP_SHARED,
				  wall_ns_of(self, time))
	};
}

/* Each of these ends with its time. */
static void read_task_record(void *context, struct perf_ring *ring,
			     const struct perf_header *record)
{
	struct perf_queue *self = context;
	uint64_t time;

	self->ring_bytes += record->size;
	if (record->size < sizeof(struct task_record) + sizeof(time))
		return;
	ring->last_time = time =
		((const uint64_t *)record)[record->size / 8 - 1];
	if (record->type == PERF_RECORD_FORK)
		add_fork(self, (const void *)record, time);
	else if (record->type == PERF_RECORD_COMM)
		add_comm(self, (const void *)record, time);
	else if (record->type == PERF_RECORD_MMAP2 ||
		 record->type == PERF_RECORD_MMAP)
		add_mmap(self, (const void *)record, time);
}

static void add_gap(struct perf_queue *self, uint64_t since)
{
	uint64_t now =
		self->events->has_monotonic_clock || self->offset_known_ns ?
			clock_monotonic_ns() - (uint64_t)self->offset_ns :
			0;

	add(self, ENTRY_GAP_BEGINS, since, 0);
	add(self, ENTRY_GAP_ENDS, MAX(now, self->newest_time), 0);
}

/*
 * perf tells of a loss only with the ring's next record, while other CPUs' samples
 * go on. So a ring that was nearly full counts as having lost some, from its last
 * record until it was emptied.
 */
static void read_task_rings(struct perf_queue *self)
{
	vec_for_each(cpu, &self->events->cpus)
		if (perf_ring_read(&cpu->tasks, &self->scratch,
				   read_task_record,
				   self) < LARGEST_TASK_RECORD)
			add_gap(self, cpu->tasks.last_time);
}

static int oldest_first(const void *a, const void *b)
{
	const struct perf_entry *one = *(struct perf_entry *const *)a,
				*other = *(struct perf_entry *const *)b;

	return COMPARE(one->time, other->time) ?:
		       COMPARE(one->serial, other->serial);
}

static void sort(struct perf_queue *self)
{
	self->entries.count -= self->first;
	memmove(self->entries.items, self->entries.items + self->first,
		self->entries.count * vec_item_size(&self->entries));
	self->first = 0;
	vec_sort(&self->entries, oldest_first);
}

/* Before Linux 4.1, perf has a clock of its own. The shortest delay seen places it. */
static void estimate_offset(struct perf_queue *self)
{
	uint64_t now_ns = clock_monotonic_ns();
	int64_t seen_ns = (int64_t)(now_ns - self->newest_time);
	int64_t drift_ns =
		(int64_t)((now_ns - self->offset_known_ns) / MOST_DRIFT);

	self->offset_ns = self->offset_known_ns ?
				  MIN(seen_ns, self->offset_ns + drift_ns) :
				  seen_ns;
	self->offset_known_ns = now_ns;
}

static void read_all_rings(struct perf_queue *self)
{
	vec_for_each(cpu, &self->events->cpus)
		self->was_crowded |= perf_ring_read(&cpu->samples,
						    &self->scratch,
						    read_sample_record, self) <
				     cpu->samples.size / 2;
	read_task_rings(self);
}

/*
 * What led to a record was written before that record got its time. So a second pass
 * over the rings finds all that led to the records of the first.
 */
void perf_queue_fill(struct perf_queue *self)
{
	uint64_t before = self->nr_entries;

	self->read_ns = clock_monotonic_ns();
	self->was_crowded = false;
	read_all_rings(self);
	self->settled_time = self->newest_time;
	read_all_rings(self);
	if (self->nr_entries == before)
		return;
	if (!self->events->has_monotonic_clock)
		estimate_offset(self);
	sort(self);
}

void perf_queue_catch_up(struct perf_queue *self)
{
	uint64_t before = self->nr_entries;

	read_task_rings(self);
	if (self->nr_entries != before)
		sort(self);
}

void perf_queue_add_first(struct perf_queue *self, enum entry_kind kind,
			  uint32_t pid, uint32_t tid)
{
	struct perf_entry *entry = add(self, kind, 0, 0);

	entry->pid = pid;
	entry->tid = tid;
	entry->read_ns = clock_monotonic_ns();
	sort(self);
}

void perf_queue_add_gap(struct perf_queue *self)
{
	add_gap(self, 0);
	sort(self);
}

struct perf_entry *perf_queue_take(struct perf_queue *self)
{
	if (self->first == self->entries.count ||
	    self->entries.items[self->first]->time > self->settled_time)
		return NULL;
	return self->entries.items[self->first++];
}

void perf_queue_free_entry(struct perf_queue *self, struct perf_entry *entry)
{
	if (!entry)
		return;
	if (entry->kind == ENTRY_MMAP)
		pending_range_free(&entry->range, self->lookups);
	self->bytes -= entry->bytes;
	free(entry);
}

uint64_t perf_queue_oldest_ns(const struct perf_queue *self)
{
	return self->first < self->entries.count ?
		       self->entries.items[self->first]->read_ns :
		       self->read_ns;
}

void perf_queue_free(struct perf_queue *self)
{
	while (self->first < self->entries.count)
		perf_queue_free_entry(self, self->entries.items[self->first++]);
	vec_free(&self->entries);
	self->first = 0;
	buf_free(&self->scratch);
}
