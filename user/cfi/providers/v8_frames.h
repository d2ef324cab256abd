/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the return address is, at each instruction of V8's builtins on x86-64. */
#ifndef EHPROF_CFI_PROVIDERS_V8_FRAMES_H
#define EHPROF_CFI_PROVIDERS_V8_FRAMES_H

#include "arch/insn.h"
#include "util/vec.h"

#define V8_MARK_SYMBOL "_ZN2v87Isolate10GetCurrentEv"
#define V8_ALIGNMENT 32 /* of each builtin, which follows an int3 */

enum v8_frame {
	V8_UNREACHED,
	V8_UNKNOWN,
	V8_FRAMED, /* rbp points to the builtin's frame record */
	V8_AT_RECORD, /* so does rsp */
	V8_IN_REG, /* plus the register that holds the return address */
	V8_ON_STACK = V8_IN_REG + 16, /* plus the words that lie above it */
	V8_NR_FRAMES = 256
};

/* Holds from @start up to the next span's. */
struct v8_span {
	uint32_t start;
	uint8_t frame; /* enum v8_frame */
	bool starts_builtin;
};

typedef VEC(struct v8_span) v8_spans;

/* Adds the spans of the builtins from @start, where one begins, up to @end. */
void v8_frames_find(const struct insn_decoder *decoder,
		    struct code_reader *code, uint32_t start, uint32_t end,
		    v8_spans *out);

struct cfi_context;
typedef VEC(uint64_t) v8_addresses;

/*
 * Adds where each group of builtins that no branch leaves starts, and where the last
 * one ends. On another CPU, only the first and the last of these mean anything.
 */
void v8_builtins_list_groups(struct cfi_context *context, v8_addresses *out);

#endif
