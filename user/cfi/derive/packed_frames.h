/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Distinct frames that are kept for long, in a quarter of a frame_set's memory. */
#ifndef EHPROF_CFI_DERIVE_PACKED_FRAMES_H
#define EHPROF_CFI_DERIVE_PACKED_FRAMES_H

#include "cfi/derive/frame_state.h"

/* Their numbers count from 1. All zero is empty. */
struct packed_frames {
	VEC(uint8_t) bytes;
	VEC(uint32_t) starts; /* of each frame in @bytes */
	uint16_t *index; /* of their numbers, by the hash of their bytes */
	size_t index_size;
};

/* Returns 0 if @limit would be passed. */
size_t packed_frames_add(struct packed_frames *set, const struct frame *frame,
			 uint16_t limit);
struct frame packed_frames_get(const struct packed_frames *set, size_t number);
size_t packed_frames_bytes(const struct packed_frames *set);
void packed_frames_free(struct packed_frames *set);

#endif
