/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's part of isa_x86.c, which alone includes it. */
#ifndef EHPROF_UNWIND_TRAMPOLINE_GUESS_H
#define EHPROF_UNWIND_TRAMPOLINE_GUESS_H

/* CPython maps its trampolines in blocks of this size. */
#define TRAMPOLINE_BLOCK_BYTES (64 << 10)
#define DSO_BITS(frame) ((frame) >> 40)

static const struct ehprof_exec_mapping *mapping_named_by(struct probe *probe,
							  u64 slot, u64 *ra)
{
	return peek(probe, slot, 8, ra) ? mapping_at(probe, *ra - 1) : NULL;
}

/*
 * A stack copy holds no code. What is left to tell a trampoline by is where it
 * lies, and that it stands between two functions of one binary.
 */
static bool x86_looks_like_trampoline(struct probe *probe, u64 sp, u64 fp)
{
	const struct ehprof_unwinder *unwinder = probe->unwinder;
	const struct ehprof_exec_mapping *mapping =
		mapping_at(probe, unwinder->regs.pc - 1);
	u64 ra;

	if (!mapping ||
	    (mapping->end - mapping->start) & (TRAMPOLINE_BLOCK_BYTES - 1))
		return false;
	mapping = mapping_named_by(probe, sp + 8, &ra);
	if (!mapping || !mapping->dso ||
	    DSO_BITS(ra - 1 + mapping->bias) !=
		    DSO_BITS(unwinder->frames[unwinder->nr_frames - 1]))
		return false;
	/* A record that leads to more JIT code is better evidence. */
	mapping = fp - sp <= MAX_FRAME_BYTES ?
			  mapping_named_by(probe, fp + 8, &ra) :
			  NULL;
	return !mapping || mapping->dso;
}

#endif
