// SPDX-License-Identifier: GPL-2.0-or-later
/* Follows the interpreter's frames by the layout that its DSO has. */
#include "sample/interp_stack.h"

#include "arch/arch.h"
#include "unwind/interp_walk.h"

void ehprof_interp_stack_add(struct ehprof_cpu_state *cpu,
			     struct ehprof_record_builder *builder)
{
	struct ehprof_dso *dso = cpu->interpreter.dso;
	const struct ehprof_interp_layout *layout =
		/* Pairs with ehprof_interp_store_attach(). */
		smp_load_acquire(&dso->layout);
	u32 size = min_t(u32, ehprof_ring_room(&cpu->ring),
			 builder->size + EHPROF_MAX_INTERP_WORDS * sizeof(u64));
	u8 *record;

	ehprof_assert(rcu_read_lock_held());
	ehprof_assert(faulthandler_disabled());
	if (layout->isa != cpu->unwinder.regs.isa || size < builder->size)
		return;
	record = ehprof_record_builder_grow(builder, &cpu->ring, size);
	if (!record)
		return;
	builder->nr_interp =
		ehprof_interp_follow(&cpu->unwinder, layout, &cpu->interpreter,
				     ehprof_arch_thread_pointer(layout->isa),
				     (u64 *)(record + builder->size),
				     (size - builder->size) / sizeof(u64));
	builder->size += builder->nr_interp * sizeof(u64);
}
