// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes one block with the fixed codes, and tries one earlier place for each match.
 * zlib has no such level: its fastest builds codes for each block and clears 256 KiB
 * for each stream, which for a profile's small requests is four times the work.
 */
#include "util/fast_deflate.h"

#include <endian.h>
#include <pthread.h>

#define HASH_BITS 11
#define MIN_MATCH 4
#define MAX_MATCH 258
#define MAX_DISTANCE 32768
#define END_OF_BLOCK 256
#define DISTANCE_SYMBOLS 30
#define DISTANCE_CODE_BITS 5

struct code {
	uint16_t bits; /* the first to be written is the lowest */
	uint16_t count;
};

struct bit_writer {
	uint8_t *at;
	uint64_t pending;
	unsigned int count; /* of pending bits; below 32 between calls */
};

static struct code literals[END_OF_BLOCK + 1], lengths[MAX_MATCH + 1];
static uint8_t distances[DISTANCE_SYMBOLS];

static unsigned int top_bit(unsigned int number)
{
	return 31 - (unsigned int)__builtin_clz(number);
}

/* Huffman codes are written from their highest bit. */
static struct code reversed(unsigned int value, uint16_t count)
{
	struct code code = { 0, count };

	for (unsigned int i = 0; i < count; i++)
		code.bits = (uint16_t)(code.bits << 1 | (value >> i & 1));
	return code;
}

/* The table of section 3.2.6. */
static struct code fixed_code(unsigned int symbol)
{
	if (symbol < 144)
		return reversed(0x30 + symbol, 8);
	if (symbol < 256)
		return reversed(0x190 + symbol - 144, 9);
	if (symbol < 280)
		return reversed(symbol - 256, 7);
	return reversed(0xc0 + symbol - 280, 8);
}

static void make_codes(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(literals); i++)
		literals[i] = fixed_code(i);
	/* Each doubling of the length has four symbols, and one more extra bit. */
	for (unsigned int i = 0; i + 3 < MAX_MATCH; i++) {
		unsigned int extra = i < 8 ? 0 : top_bit(i) - 2;
		struct code *code = &lengths[i + 3];

		*code = fixed_code(257 + 4 * extra + (i >> extra));
		code->bits |= (uint16_t)(i % (1U << extra) << code->count);
		code->count += (uint16_t)extra;
	}
	lengths[MAX_MATCH] = fixed_code(285);
	for (unsigned int i = 0; i < DISTANCE_SYMBOLS; i++)
		distances[i] = (uint8_t)reversed(i, DISTANCE_CODE_BITS).bits;
}

/* The writer stays in registers only if these are inlined, even with -Os. */
#define INLINE static inline __attribute__((always_inline))

INLINE void put_bits(struct bit_writer *to, uint32_t bits, unsigned int count)
{
	to->pending |= (uint64_t)bits << to->count;
	to->count += count;
	if (to->count >= 32) {
		uint32_t word = htole32((uint32_t)to->pending);

		memcpy(to->at, &word, sizeof(word));
		to->at += sizeof(word);
		to->pending >>= 32;
		to->count -= 32;
	}
}

INLINE void put_literal(struct bit_writer *to, unsigned int symbol)
{
	put_bits(to, literals[symbol].bits, literals[symbol].count);
}

/* Each doubling of the distance has two symbols, and one more extra bit. */
INLINE void put_match(struct bit_writer *to, size_t length,
		      unsigned int distance)
{
	unsigned int beyond = distance - 1, extra = top_bit(beyond | 2) - 1;
	uint32_t bits = distances[2 * extra + (beyond >> extra)] |
			beyond % (1U << extra) << DISTANCE_CODE_BITS;
	struct code code = lengths[length];

	put_bits(to, code.bits | bits << code.count,
		 code.count + DISTANCE_CODE_BITS + extra);
}

INLINE uint32_t word_at(const uint8_t *at)
{
	uint32_t word;

	memcpy(&word, at, sizeof(word));
	return le32toh(word);
}

/* The first word is known to match, and a word can be read at @last. */
INLINE size_t match_length(const uint8_t *at, const uint8_t *earlier,
			   const uint8_t *last)
{
	size_t length = MIN_MATCH;
	size_t most = MIN((size_t)(last - at), MAX_MATCH - sizeof(uint32_t));

	for (; length <= most; length += sizeof(uint32_t)) {
		uint32_t other = word_at(at + length) ^
				 word_at(earlier + length);

		if (other)
			return length + (unsigned int)__builtin_ctz(other) / 8;
	}
	return length;
}

void fast_deflate(const void *bytes, size_t size, struct buf *out)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	/* A byte takes at most nine bits. */
	uint8_t *room = buf_reserve(out, size + size / 8 + 8);
	const uint8_t *start = bytes, *at = start, *end = start + size;
	const uint8_t *last = size > MIN_MATCH ? end - MIN_MATCH : start;
	struct bit_writer to = { room };
	/*
	 * The low bits of the position where each hash was last seen. One that is stale
	 * or unset still leads to an earlier place, where the bytes are compared.
	 */
	uint16_t seen[1 << HASH_BITS] = { 0 };

	pthread_once(&once, make_codes);
	put_bits(&to, 1 | 1 << 1, 3); /* the last block, with the fixed codes */
	while (at < last) {
		uint32_t word = word_at(at);
		uint16_t *slot = &seen[word * 0x9e3779b1 >> (32 - HASH_BITS)];
		uint16_t position = (uint16_t)(at - start);
		unsigned int distance = (position - *slot) & (MAX_DISTANCE - 1);
		size_t length;

		*slot = position;
		if (word_at(at - distance) != word || !distance) {
			put_literal(&to, word & 0xff);
			at++;
			continue;
		}
		length = match_length(at, at - distance, last);
		put_match(&to, length, distance);
		at += length;
	}
	while (at < end)
		put_literal(&to, *at++);
	put_literal(&to, END_OF_BLOCK);
	for (unsigned int done = 0; done < to.count; done += 8)
		*to.at++ = (uint8_t)(to.pending >> done);
	buf_commit(out, (size_t)(to.at - room));
}
