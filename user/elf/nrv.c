// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * NRV is LZ77: literal bytes, and copies from earlier output. Flag bits say which
 * comes next, and hold the high part of a copy's distance, and its length. UCL, the
 * library for it, is on none of the small systems where programs are packed.
 */
#include "elf/nrv.h"

#define END_OF_STREAM UINT32_MAX
#define SAME_DISTANCE 2
/* A copy from further back than this is a byte longer than it says. */
#define FAR_2B 0xd00
#define FAR 0x500

struct input {
	const uint8_t *at, *end;
	unsigned int word_bytes, bits_left;
	uint32_t word;
	bool overrun;
};

static uint32_t next_byte(struct input *in)
{
	in->overrun |= in->at == in->end;
	return in->overrun ? 0 : *in->at++;
}

static uint32_t next_bit(struct input *in)
{
	if (!in->bits_left) {
		in->word = 0;
		for (; in->bits_left < 8 * in->word_bytes; in->bits_left += 8)
			in->word |= next_byte(in) << in->bits_left;
	}
	return in->word >> --in->bits_left & 1;
}

/* A leading 1 is implied. Each digit is followed by a bit that says if it is the last. */
static uint32_t next_number(struct input *in, bool in_pairs)
{
	uint32_t number = 1;

	for (;;) {
		number = 2 * number + next_bit(in);
		if (next_bit(in) || in->overrun)
			return number;
		if (in_pairs)
			number = 2 * (number - 1) + next_bit(in);
	}
}

/* @first is the length's first bit, which two variants keep with the distance. */
static uint64_t next_length(struct input *in, enum nrv_variant variant,
			    uint32_t first)
{
	uint32_t length;

	if (variant != NRV_2E) {
		length = 2 * first + next_bit(in);
		return length ? 1 + length : 3ULL + next_number(in, false);
	}
	if (first)
		return 2 + next_bit(in);
	return next_bit(in) ? 4 + next_bit(in) : 4ULL + next_number(in, false);
}

bool nrv_decompress(enum nrv_variant variant, unsigned int word_bytes,
		    const uint8_t *bytes, size_t in_size, uint8_t *out,
		    size_t out_size)
{
	struct input in = { bytes, bytes + in_size, word_bytes };
	uint32_t distance = 1;
	size_t done = 0;

	while (!in.overrun) {
		uint32_t code, first;
		uint64_t length;

		if (next_bit(&in)) {
			if (done == out_size)
				return false;
			out[done++] = (uint8_t)next_byte(&in);
			continue;
		}
		code = next_number(&in, variant != NRV_2B);
		if (code == SAME_DISTANCE) {
			first = next_bit(&in);
		} else {
			code = (code - SAME_DISTANCE - 1) << 8 | next_byte(&in);
			if (code == END_OF_STREAM)
				return done == out_size && !in.overrun;
			first = variant == NRV_2B ? next_bit(&in) : ~code & 1;
			distance = (variant == NRV_2B ? code : code >> 1) + 1;
		}
		length = next_length(&in, variant, first) +
			 (distance > (variant == NRV_2B ? FAR_2B : FAR));
		if (distance > done || length > out_size - done)
			return false;
		for (; length; length--, done++)
			out[done] = out[done - distance];
	}
	return false;
}
