// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the allocations to sample, and writes a record of each. */
#include "preload.h"

#include "caller_regs.h"

#define CLOCK_MONOTONIC_ID 1
#define LEASE_SECONDS 5
#define LN2_Q16 45426
/* A word is kept if it lies from 1 to this. Text and keys mostly do not. */
#define LARGEST_ADDRESS (sizeof(long) == 8 ? ~0UL >> 8 : ~0UL)
/* The stack is read in aligned steps, each of which lies within one page. */
#define STEP_WORDS 4
#define STEP_BYTES (STEP_WORDS * sizeof(long))
#define MAX_CHUNKS_IN_RECORD (8 * sizeof(long))
#define MAX_RECORD_BYTES (MAX_CHUNKS_IN_RECORD * HEAP_CHUNK_BYTES)
/* Only a 64-bit machine is taken to have memory to spare. */
#define SHORT_RECORD_BYTES (sizeof(long) == 8 ? 4096 : 0)
#define MAX_GROUP_BYTES ((2 + HEAP_GROUP_WORDS) * sizeof(long))

/* Every 32-bit C library has kept the form with 32-bit seconds under this name. */
struct short_time {
	long seconds, ns;
};

int read_clock(int clock, struct short_time *now) __asm__("clock_gettime");
/* The built-in one would become a string instruction, which is slow to start. */
void *memcpy(void *to, const void *from, size_t size);

__thread struct thread_state this_thread;

static uint32_t random_state;
static uint32_t ring_tail; /* the last serial whose entry has been let go */
static uint32_t now_seconds; /* as of the latest sample */
static uint32_t lease_seen, lease_seen_seconds;

static uint32_t mix(uint32_t word)
{
	word = (word ^ word >> 16) * 0x21f0aaadU;
	word = (word ^ word >> 15) * 0x735a2d97U;
	return word ^ word >> 15;
}

static uint32_t random_word(void)
{
	return mix(add(&random_state, 0x9e3779b9U));
}

void sampler_seed(uint32_t noise)
{
	random_state = mix(random_word() ^ noise);
	this_thread.remaining = this_thread.rate = 0;
}

/* From an exponential distribution, so that no pattern of sizes can hide. */
static size_t draw_distance(uint32_t rate)
{
	uint32_t word = random_word() | 1;
	unsigned int zeros = (unsigned int)__builtin_clz(word);
	uint32_t x = word << zeros >> 15 & 0xffff, excess, minus_log2;
	uint64_t distance;

	/* log2(1 + x) - x, to within 0.0002, in 16 bits with no floating point. */
	excess = 28756 - (x * (15680 - (x * 5400 >> 16)) >> 16);
	excess = (x * (65536 - x) >> 16) * excess >> 16;
	minus_log2 = ((zeros + 1) << 16) - x - excess;
	distance = ((uint64_t)minus_log2 * LN2_Q16 >> 16) * rate >> 16;
	return distance < SIZE_MAX ? (size_t)distance : SIZE_MAX;
}

/* Whether a reader keeps up. Its clock need not be this process's. */
static bool is_leased(const struct heap_header *header)
{
	uint32_t seconds = load(&header->lease.seconds);

	return seconds &&
	       (seconds != load(&lease_seen) ||
		load(&now_seconds) - load(&lease_seen_seconds) <=
			LEASE_SECONDS) &&
	       load(&header->serial) - load(&header->lease.read) <
		       heap_ring_entries(this_process.nr_chunks);
}

static void draw_again(void)
{
	const struct heap_header *header = this_process.region;
	uint32_t rate = this_process.rate ?: HEAP_DEFAULT_RATE;
	unsigned int shift = header ? pool_pressure() : 0;

	if (header && is_leased(header))
		rate = load(&header->lease.rate) ?: rate;
	this_thread.rate = rate <= HEAP_MAX_RATE >> shift ? rate << shift :
							    HEAP_MAX_RATE;
	this_thread.remaining = draw_distance(this_thread.rate);
}

bool sampler_draw(size_t size, uint32_t *rate)
{
	KEEP_ERRNO;

	if (!this_thread.rate) {
		process_start();
		draw_again();
		if (!count_bytes(size))
			return false;
	}
	*rate = this_thread.rate;
	draw_again();
	return this_process.region && process_owns_region();
}

/* Under a filter, reading the clock could be fatal. The reader's time stands in. */
static uint64_t read_time_ns(const struct heap_header *header)
{
	struct short_time now = { (long)load(&now_seconds) };
	uint32_t readers = load(&header->lease.seconds);
	size_t remaining = this_thread.remaining;

	if (!this_process.is_sandboxed) {
		/* Another library's clock_gettime() may allocate. */
		this_thread.remaining = HEAP_MAX_RATE;
		read_clock(CLOCK_MONOTONIC_ID, &now);
		this_thread.remaining = remaining;
	} else if (readers > (uint32_t)now.seconds) {
		now.seconds = (long)readers;
	}
	store(&now_seconds, (uint32_t)now.seconds);
	/* Only here is the time fresh: the sample before may have been long ago. */
	if (readers != load(&lease_seen)) {
		store(&lease_seen_seconds, (uint32_t)now.seconds);
		store(&lease_seen, readers);
	}
	return (uint64_t)now.seconds * 1000000000 + (uint64_t)now.ns;
}

/* Of a coroutine's or a signal handler's stack, only one page is surely there. */
static const unsigned long *stack_end(uintptr_t sp)
{
	uintptr_t end = range_has(&this_thread.stack, sp) ?
				this_thread.stack.end :
				(sp | (PAGE_BYTES - 1)) + 1;

	if (end - sp > HEAP_MAX_STACK_BYTES)
		end = sp + HEAP_MAX_STACK_BYTES;
	return (const unsigned long *)((end + STEP_BYTES - 1) & -STEP_BYTES);
}

struct group {
	unsigned long *out;
	uint32_t dropped, hidden;
};

/* Of any alignment that a word has. */
typedef unsigned long word_pair
	__attribute__((vector_size(2 * sizeof(long)), aligned(sizeof(long))));

/* Packs a step word by word. @bit is its first word's in the group's masks. */
INLINE void pack_words(struct group *group, const unsigned long *at,
		       uint32_t bit)
{
	for (int i = 0; i < STEP_WORDS; i++, bit <<= 1) {
		if (at[i] - 1 < LARGEST_ADDRESS) {
			*group->out++ = at[i];
			continue;
		}
		group->dropped |= bit;
		if (at[i])
			group->hidden |= bit;
	}
}

INLINE void pack_step(struct group *group, const unsigned long *at,
		      const unsigned long *first)
{
	unsigned long all = at[0] | at[1] | at[2] | at[3];

	if (sizeof(long) < 8 || rarely(all - 1 >= LARGEST_ADDRESS)) {
		if (all)
			pack_words(group, at, 1U << (at - first));
		else
			group->dropped |= 15U << (at - first);
	} else {
		/* This keeps some zeros, which a small machine has no room for. */
		((word_pair *)group->out)[0] = ((const word_pair *)at)[0];
		((word_pair *)group->out)[1] = ((const word_pair *)at)[1];
		group->out += STEP_WORDS;
	}
}

/* Puts as much of the stack in @record as @room bytes hold, and gives its size. */
static NOINLINE size_t pack_stack(struct heap_record *record, size_t room,
				  const unsigned long *at,
				  const unsigned long *end)
{
	unsigned long *out = (unsigned long *)(record + 1);
	const unsigned long *out_end = (void *)((char *)record + room);
	uint32_t nr_groups = 0;

	record->stack_start = (uintptr_t)at;
	for (; at != end; nr_groups++) {
		const unsigned long *stop = end - at < HEAP_GROUP_WORDS ?
						    end :
						    at + HEAP_GROUP_WORDS;
		struct group group = { out + 2 };
		const unsigned long *first = at;

		if (out_end - group.out < stop - at)
			break;
		do {
			pack_step(&group, at, first);
			at += STEP_WORDS;
		} while (at != stop);
		out[0] = ~0U >> (HEAP_GROUP_WORDS - (at - first)) &
			 ~group.dropped;
		out[1] = group.hidden;
		out = group.out;
	}
	record->nr_groups = nr_groups;
	record->stack_end = (uintptr_t)at;
	return (size_t)((char *)out - (char *)record);
}

/*
 * A record's size is known only once its stack is packed. A short stack gets room
 * for all of its words. Any other is packed in a buffer, and copied. A thread that
 * finds that buffer in use packs for the size alone, in one that nothing reads.
 */
static uint32_t take_record(const unsigned long *start,
			    const unsigned long *end)
{
	static uint64_t buffers[2][MAX_RECORD_BYTES / sizeof(uint64_t)];
	static uint32_t is_in_use;
	const size_t skipped = offsetof(struct heap_record, nr_groups);
	size_t words = (size_t)(end - start);
	size_t size =
		sizeof(struct heap_record) +
		(words + (words / HEAP_GROUP_WORDS + 1) * 2) * sizeof(long);
	bool has_buffer = false;
	uint32_t link;

	if (size > SHORT_RECORD_BYTES) {
		has_buffer = !exchange(&is_in_use, 1);
		size = pack_stack((void *)buffers[!has_buffer],
				  MAX_RECORD_BYTES - MAX_GROUP_BYTES, start,
				  end);
		size += has_buffer ? 0 : MAX_GROUP_BYTES;
	}
	link = pool_take((uint32_t)(size + HEAP_CHUNK_BYTES - 1) /
			 HEAP_CHUNK_BYTES);
	if (link && has_buffer)
		memcpy((char *)pool_record(link) + skipped,
		       (char *)buffers[0] + skipped, size - skipped);
	else if (link)
		pack_stack(pool_record(link), size, start, end);
	if (has_buffer)
		store(&is_in_use, 0);
	return link;
}

SLOW_HOOK uint32_t sampler_record(size_t size, uint32_t rate, uint32_t pages)
{
	struct heap_header *header = this_process.region;
	unsigned long regs[__builtin_popcount(REGS_VALID) + 1];
	struct heap_record *record;
	uintptr_t start;
	uint32_t link;
	KEEP_ERRNO;

	save_caller_regs(regs);
	start = regs[REGS_SP] & -STEP_BYTES;
	link = take_record((const unsigned long *)start, stack_end(start));
	if (!link)
		return 0;
	record = pool_record(link);
	record->size = size;
	record->rate = rate;
	record->pages = pages;
	record->time_ns = read_time_ns(header);
	record->epoch = load(&this_process.unloading) ? HEAP_EPOCH_UNKNOWN :
							load(&header->epoch);
	record->valid = REGS_VALID;
	for (int i = 0; i <= __builtin_popcount(REGS_VALID); i++)
		record->regs[i] = regs[i];
	return link;
}

static struct heap_ring_entry *ring_entry(uint32_t serial)
{
	struct heap_ring_entry *ring =
		(void *)((char *)this_process.region + HEAP_RING_OFFSET);

	return &ring[serial & (heap_ring_entries(this_process.nr_chunks) - 1)];
}

/* Lets go of a few records that no reader needs, so that their pages are reused. */
static void trim_ring(uint32_t serial, uint32_t released)
{
	uint32_t nr_entries = heap_ring_entries(this_process.nr_chunks);

	for (int i = 0; i < 4; i++) {
		uint32_t tail = load(&ring_tail), after = tail + 1;

		if (!heap_serial_is_after(released, tail) ||
		    !heap_serial_is_after(serial, tail))
			return;
		if (serial - tail > nr_entries)
			replace(&ring_tail, tail, serial - nr_entries);
		else if (replace(&ring_tail, tail, after))
			pool_put(exchange(&ring_entry(after)->link, 0));
	}
}

/*
 * A reader that finds the serial in the ring or among the live ones finds the
 * record complete. With a @link of 0, it learns of a loss.
 */
void sampler_publish(uint32_t link, size_t size, uint32_t rate)
{
	struct heap_header *header = this_process.region;
	bool leased = is_leased(header);
	uint32_t serial, old;

	add(&header->weight, heap_rough_weight(size, rate));
	while (!(serial = add(&header->serial, 1)))
		;
	if (link) {
		add(&pool_record(link)->references, leased);
		store(&pool_record(link)->serial, serial);
		store(pool_live_word(link), serial);
	} else {
		add(&header->untracked, 1);
	}
	old = exchange(&ring_entry(serial)->link, leased ? link : 0);
	store(&ring_entry(serial)->serial, serial);
	pool_put(old);
	trim_ring(serial, leased ? load(&header->lease.released) : serial);
}

void sampler_start_region(struct heap_header *header)
{
	header->isa = REGS_ISA;
	header->pointer_mask = signature_mask();
	ring_tail = lease_seen = 0;
	sampler_seed((uint32_t)read_time_ns(header));
}
