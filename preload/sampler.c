// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses the allocations to sample, and writes a record of each. */
#include "preload.h"

#include "caller_regs.h"

#define CLOCK_MONOTONIC_ID 1
#define LEASE_SECONDS 5
#define LN2_Q16 45426
#define PAGE_BYTES 4096UL /* the least on any machine */
/* A word is kept if it lies from 1 to this. Text and keys mostly do not. */
#define LARGEST_ADDRESS (sizeof(long) == 8 ? ~0UL >> 8 : ~0UL)
#define MAX_CHUNKS_IN_RECORD (8 * sizeof(long))
#define WORDS_IN_RECORD                             \
	((MAX_CHUNKS_IN_RECORD * HEAP_CHUNK_BYTES - \
	  sizeof(struct heap_record)) /             \
	 sizeof(long))

/* Every 32-bit C library has kept the form with 32-bit seconds under this name. */
struct short_time {
	long seconds, ns;
};

int read_clock(int clock, struct short_time *now) __asm__("clock_gettime");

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
	uint32_t fraction = random_word() | 1;
	unsigned int zeros = (unsigned int)__builtin_clz(fraction);
	uint32_t minus_log2 = (zeros + 1) << 16;
	uint64_t distance;

	/* Each squaring gives one more bit of the logarithm, with no floating point. */
	fraction = fraction << zeros >> 16;
	for (uint32_t bit = 1U << 15; bit; bit >>= 1) {
		fraction = fraction * fraction >> 15;
		if (fraction >> 16) {
			fraction >>= 1;
			minus_log2 -= bit;
		}
	}
	distance = ((uint64_t)minus_log2 * LN2_Q16 >> 16) * rate >> 16;
	return distance < SIZE_MAX ? (size_t)distance : SIZE_MAX;
}

/* Whether a reader keeps up. Its clock need not be this process's. */
static bool is_leased(const struct heap_header *header)
{
	uint32_t seconds = load(&header->lease.seconds);

	if (seconds != load(&lease_seen)) {
		store(&lease_seen_seconds, load(&now_seconds));
		store(&lease_seen, seconds);
	}
	return seconds &&
	       load(&now_seconds) - load(&lease_seen_seconds) <=
		       LEASE_SECONDS &&
	       load(&header->serial) - load(&header->lease.read) <
		       heap_ring_entries(this_process.nr_chunks);
}

static void draw_again(void)
{
	const struct heap_header *header = this_process.region;
	uint64_t rate = this_process.rate ?: HEAP_DEFAULT_RATE;

	if (header) {
		if (is_leased(header))
			rate = load(&header->lease.rate) ?: rate;
		rate <<= pool_pressure();
	}
	this_thread.rate = rate < HEAP_MAX_RATE ? (uint32_t)rate :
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
	return (const unsigned long *)(end & ~7UL);
}

INLINE bool is_kept(unsigned long word)
{
	return word - 1 < LARGEST_ADDRESS;
}

static size_t count_words(const unsigned long *at, const unsigned long *end)
{
	size_t count = ((size_t)(end - at) / HEAP_GROUP_WORDS + 1) * 2;

	while (at < end)
		count += is_kept(*at++);
	return count < WORDS_IN_RECORD ? count : WORDS_IN_RECORD;
}

/* Another thread can write to this stack, so the count may no longer hold. */
static void copy_stack(struct heap_record *record, const unsigned long *at,
		       const unsigned long *end)
{
	unsigned long *out = (unsigned long *)(record + 1);
	const unsigned long *out_end =
		(unsigned long *)((char *)record +
				  record->nr_chunks * HEAP_CHUNK_BYTES);
	uint32_t nr_groups = 0;

	record->stack_start = (uintptr_t)at;
	for (; at < end && out_end - out > 2; nr_groups++) {
		unsigned long *masks = out;
		uint32_t kept = 0, hidden = 0;

		out += 2;
		for (uint32_t bit = 1; bit && at < end; bit <<= 1, at++) {
			unsigned long word =
				*(const volatile unsigned long *)at;

			if (!word)
				continue;
			if (!is_kept(word)) {
				hidden |= bit;
				continue;
			}
			if (out == out_end)
				break;
			*out++ = word;
			kept |= bit;
		}
		masks[0] = kept;
		masks[1] = hidden;
	}
	record->nr_groups = nr_groups;
	record->stack_end = (uintptr_t)at;
}

SLOW_HOOK uint32_t sampler_record(size_t size, uint32_t rate, uint32_t pages)
{
	struct heap_header *header = this_process.region;
	unsigned long regs[HEAP_NR_REGS];
	const unsigned long *start, *end;
	struct heap_record *record;
	uint32_t link;
	KEEP_ERRNO;

	save_caller_regs(regs);
	start = (const unsigned long *)(regs[REGS_SP] & ~7UL);
	end = stack_end((uintptr_t)start);
	link = pool_take((uint32_t)(sizeof(*record) + HEAP_CHUNK_BYTES - 1 +
				    count_words(start, end) * sizeof(long)) /
			 HEAP_CHUNK_BYTES);
	if (!link)
		return 0;
	record = pool_record(link);
	copy_stack(record, start, end);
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
		uint32_t tail = load(&ring_tail), next = tail + 1;

		if (!heap_serial_is_after(released, tail) ||
		    !heap_serial_is_after(serial, tail))
			return;
		if (serial - tail > nr_entries)
			replace(&ring_tail, tail, serial - nr_entries);
		else if (replace(&ring_tail, tail, next))
			pool_put(exchange(&ring_entry(next)->link, 0));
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
