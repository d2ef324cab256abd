// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The current task's user stack. This is the unwinder's host in the kernel: it
 * runs with interrupts off, under RCU and the mmap lock, and cannot fault.
 */
#include "sample/user_stack.h"

#include "dso/cfi_store.h"
#include "dso/vma.h"
#include "sample/interp_stack.h"
#include "sample/stack_copy.h"
#include "sample/user_page.h"

/* The steps for one sample. A step is some 25 instructions. */
#define BUDGET 20000
/* An unwind whose budget is spent still brings its registers up to date. */
#define OVERDRAFT 1000

/* The unwinder tests its budget only now and then, so lookups test it too. */
static bool may_look_up(struct ehprof_unwinder *unwinder)
{
	unwinder->budget -= EHPROF_LOOKUP_STEPS;
	return unwinder->budget > -OVERDRAFT;
}

static enum ehprof_stop_reason find_mapping(struct ehprof_unwinder *unwinder,
					    u64 address,
					    struct ehprof_exec_mapping *mapping)
{
	struct ehprof_cpu_state *cpu =
		container_of(unwinder, struct ehprof_cpu_state, unwinder);
	struct ehprof_dso *dso;
	struct vm_area_struct *vma;
	enum ehprof_stop_reason stop;

	if (!may_look_up(unwinder))
		return EHPROF_STOP_BUDGET;
	if (address != (unsigned long)address)
		return EHPROF_STOP_NO_MAPPING;
	vma = ehprof_vma_at(current->mm, address);
	if (!vma || !(vma->vm_flags & VM_EXEC))
		return EHPROF_STOP_NO_MAPPING;
	stop = ehprof_vma_describe(cpu->shared.dsos, vma, unwinder->regs.isa,
				   NULL, mapping, &unwinder->budget);
	if (stop)
		return stop;
	if (address < mapping->start)
		return EHPROF_STOP_NO_MAPPING;
	if (!mapping->dso)
		return EHPROF_STOP_NONE;

	dso = mapping->dso;
	if (unlikely(READ_ONCE(dso->layout)))
		cpu->interpreter = *mapping;
	/* An id has come round again, and may still be in the cache. */
	if (unlikely(cpu->cache_epoch != READ_ONCE(cpu->shared.dsos->epoch))) {
		cpu->cache_epoch = READ_ONCE(cpu->shared.dsos->epoch);
		memset(unwinder->cache, 0, ehprof_cache_size());
	}
	return EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_table(struct ehprof_unwinder *unwinder,
					  void *dso, u64 frame,
					  struct ehprof_table *table)
{
	return ehprof_cfi_store_find(dso, frame, table, &unwinder->budget) ?
		       EHPROF_STOP_NONE :
		       EHPROF_STOP_NOT_LOADED;
}

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *unwinder,
					   u64 address,
					   struct ehprof_memory_range *range)
{
	struct vm_area_struct *vma;

	if (!may_look_up(unwinder))
		return EHPROF_STOP_BUDGET;
	vma = ehprof_vma_readable(current->mm, address);
	if (!vma)
		return EHPROF_STOP_UNREADABLE;
	range->start = vma->vm_start;
	range->end = vma->vm_end;
	range->bias = 0;
	return EHPROF_STOP_NONE;
}

static const struct ehprof_unwinder_ops operations = {
	.find_mapping = find_mapping,
	.find_table = find_table,
	.find_memory = find_memory,
	.read_absent = ehprof_user_page_read,
};

static bool needs_stack_copy(enum ehprof_stop_reason stop)
{
	return stop == EHPROF_STOP_NOT_LOADED || stop == EHPROF_STOP_BUDGET;
}

void ehprof_user_stack_add(struct ehprof_cpu_state *cpu,
			   struct ehprof_record_builder *builder)
{
	struct ehprof_unwinder *unwinder = &cpu->unwinder;
	struct mm_struct *mm = current->mm;

	ehprof_assert(irqs_disabled());
	ehprof_assert(rcu_read_lock_held());
	if (!EHPROF_MAY_LOCK_MAPPINGS || !ehprof_mmap_trylock_in_irq(mm)) {
		builder->stop_reason = EHPROF_STOP_LOCK_BUSY;
		pagefault_disable();
		ehprof_stack_copy_add(cpu, builder, false);
		pagefault_enable();
		return;
	}
	unwinder->ops = &operations;
	unwinder->frames = (void *)((u8 *)builder->sample + builder->size);
	unwinder->max_frames = EHPROF_MAX_USER_FRAMES;
	unwinder->nr_frames = 0;
	unwinder->budget = BUDGET;

	pagefault_disable();
	builder->stop_reason = ehprof_unwind(unwinder);
	builder->nr_user = unwinder->nr_frames;
	builder->size += unwinder->nr_frames * sizeof(u64);
	if (unlikely(cpu->interpreter.dso)) {
		ehprof_interp_stack_add(cpu, builder);
		cpu->interpreter.dso = NULL;
	}
	if (needs_stack_copy(builder->stop_reason))
		ehprof_stack_copy_add(cpu, builder, true);
	pagefault_enable();
	mmap_read_unlock(mm);
}
