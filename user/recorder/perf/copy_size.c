// SPDX-License-Identifier: GPL-2.0-or-later
/* Adapts the size of stack copies to the stacks that are met. */
#include "recorder/perf/copy_size.h"

#include "util/memory.h"

/* A program that turns deeper loses a few dozen stacks, so under 1% of these. */
#define FIRST_PATIENCE 4096
#define MOST_PATIENCE (1U << 24)
#define PATIENCE_WHILE_CROWDED 32
#define SAMPLES_PER_PROBE 4

void copy_size_init(struct copy_size *self, unsigned int count,
		    uint32_t largest, uint32_t affordable)
{
	static const uint32_t smaller[MAX_COPY_SIZES][MAX_COPY_SIZES] = {
		{ 0 }, { 16 << 10 }, { 8 << 10, 24 << 10 }
	};

	*self = (struct copy_size){ .patience = FIRST_PATIENCE };
	for (const uint32_t *size = smaller[count - 1]; *size; size++)
		if (*size < largest)
			self->sizes[self->count++] = *size;
	self->chosen = self->count;
	self->sizes[self->count++] = largest;
	while (self->chosen && self->sizes[self->chosen] > affordable)
		self->chosen--;
}

static void shrink_after(struct copy_size *self, uint32_t patience)
{
	if (!self->chosen || self->fitted < patience)
		return;
	self->chosen--;
	self->fitted = 0;
}

uint32_t copy_size_count(struct copy_size *self, uint32_t bytes)
{
	uint32_t probe;

	shrink_after(self, self->patience);
	if (!self->chosen)
		return 0;
	/* A stack has to fit with room to spare. */
	probe = self->sizes[self->chosen - 1] / 4 * 3;
	return ++self->fitted % SAMPLES_PER_PROBE || bytes <= probe ? 0 : probe;
}

void copy_size_fell_short(struct copy_size *self, bool is_probe)
{
	self->fitted = 0;
	if (is_probe || self->chosen == self->count - 1)
		return;
	self->chosen = self->count - 1;
	self->patience = MIN(self->patience * 4, MOST_PATIENCE);
}

void copy_size_ring_was_crowded(struct copy_size *self)
{
	shrink_after(self, PATIENCE_WHILE_CROWDED);
}
