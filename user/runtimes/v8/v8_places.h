/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where the return address is at an instruction of V8's: a place is an enum v8_frame.
 * On arm64, V8_IN_REG stands for the link register.
 */
#ifndef EHPROF_RUNTIMES_V8_V8_PLACES_H
#define EHPROF_RUNTIMES_V8_V8_PLACES_H

#include "cfi/providers/v8_frames.h"
#include "runtimes/v8/v8_code.h"

/* No proof was found, but a builtin that makes calls mostly has a frame. */
#define V8_LIKELY_FRAMED V8_AT_RECORD

/* What has been found out about the builtins of one process. */
struct v8_builtins {
	uint64_t start; /* where the binary has them */
	v8_spans *spans; /* on x86-64: for each block, from its cut on */
	struct map places; /* on arm64 */
	size_t bytes;
};

void v8_builtins_free(struct v8_builtins *builtins);
/* @offset is that of the pc from their start. */
unsigned int v8_place_in_builtin(struct v8_builtins *builtins,
				 struct v8_objects *objects, uint16_t isa,
				 uint32_t offset, bool is_caller);
/* For an interrupted frame. Compiled code has a frame wherever it makes a call. */
unsigned int v8_place_in_code(struct v8_heap *heap, struct v8_code *code,
			      uint16_t isa, uint64_t pc);

/* v8_places_arm64.c */
unsigned int v8_place_on_arm64(struct v8_objects *objects, uint64_t pc,
			       bool is_builtin, bool is_caller);

#endif
