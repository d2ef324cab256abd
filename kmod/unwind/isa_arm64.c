// SPDX-License-Identifier: GPL-2.0-or-later
/* arm64: register numbers, calls, and the frames of JIT code. */
#include "frame_pointer.h"

/* A link register this near the pc is taken to be in the same function. */
#define ARM64_NEARBY_BYTES 16384

static bool arm64_ends_in_call(u64 code)
{
	u32 last = (u32)(code >> 32);

	return (last & 0xfc000000) == 0x94000000 || /* bl */
	       (last & 0xfefff000) == 0xd63f0000; /* blr, blraa */
}

static u64 call_target(const struct ehprof_unwinder *unwinder, u64 ra, u64 code)
{
	u32 last = (u32)(code >> 32);

	if (last >> 26 != 0x25) /* bl */
		return 0;
	return ra - 4 + ehprof_extend_sign(last << 6 >> 4, 28);
}

static bool arm64_sets_fp(const struct ehprof_unwinder *unwinder, u64 code)
{
	return (code & 0xffc003ff) == 0x910003fd; /* add x29, sp, #n */
}

static bool arm64_outside_frame(u64 code)
{
	return (code & 0xffbff3ff) == 0xd61f03c0 || /* ret, br x30 */
	       (code & 0xfffffbff) == 0xd65f0bff || /* retaa, retab */
	       (code & 0xffffff1f) == 0xd503231f || /* paciasp, autiasp */
	       (code & 0xfe407fff) == 0xa8007bfd || /* stp x29, x30, [sp] */
	       (code & 0xffc003ff) == 0x910003fd; /* add x29, sp, #n */
}

static enum place arm64_leaf_place(struct probe *probe, u64 sp, u64 fp)
{
	const struct ehprof_unwinder *unwinder = probe->unwinder;
	u64 pc = unwinder->regs.pc, mask = unwinder->scratch->pc_mask;
	const struct ehprof_exec_mapping *caller;
	u64 link, saved, code;

	if (ehprof_register(unwinder, ehprof_isa_arm64.link, &link))
		return UNCLEAR;
	link &= mask;
	if (peek(probe, pc, 4, &code) && arm64_outside_frame(code))
		return IN_LINK;
	if (peek(probe, fp + 8, 8, &saved) && (saved & mask) == link)
		return IN_RECORD;

	/* After a call of its own, the link register points into this code. */
	caller = mapping_at(probe, link - 1);
	if (!caller)
		return IN_RECORD;
	if (caller->dso)
		return IN_LINK;
	if (!peek(probe, link - EHPROF_CALL_BYTES, EHPROF_CALL_BYTES, &code))
		return UNCLEAR;
	if (pc - call_target(unwinder, link, code) < MAX_STUB_BYTES ||
	    pc - link + ARM64_NEARBY_BYTES >= 2ULL * ARM64_NEARBY_BYTES)
		return UNCLEAR;
	return IN_LIKELY_RECORD;
}

static const struct ehprof_frame_pointer_ops frames = {
	.leaf_place = arm64_leaf_place,
	.call_target = call_target,
	.sets_fp = arm64_sets_fp,
	.alignment = 4,
};

const struct ehprof_isa_info ehprof_isa_arm64 = {
	.word_size = 8,
	.sp = 31,
	.fp = 29,
	.link = 30,
	.pc = 32,
	.signs_addresses = true,
	.record_floats = true,
	.ends_in_call = arm64_ends_in_call,
	.frame_pointer = &frames,
};
