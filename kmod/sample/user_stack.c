// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The current task's user stack. This is the unwinder's host in the kernel: it
 * runs with interrupts off, under RCU and the mmap lock, and cannot fault.
 */
#include "sample/record_builder.h"

#include "arch/arch.h"
#include "dso/vma.h"
#include "ehprof/unwind/interp_walk.h"

/*
 * The steps for one interrupt. The unwinder and the interpreter's frames each leave
 * some for a stack copy: the first for its bytes and mappings, the second, whose
 * frames no copy holds, only for its bytes.
 */
#define BUDGET 9200
#define KERNEL_FRAME_STEPS 24
#define LEFT_BY_UNWINDER 4400
#define LEFT_BY_INTERPRETER 2400

/* The unwinder tests its budget only now and then, so lookups test it too. */
static bool may_look_up(struct ehprof_unwinder *unwinder)
{
	unwinder->budget -= EHPROF_LOOKUP_STEPS;
	return unwinder->budget > 0;
}

/* Until the reader has chosen, writable code may be of a runtime that it walks. */
static enum ehprof_stop_reason stop_at_jit(struct ehprof_cpu_state *cpu, u64 pc)
{
	const struct ehprof_ring_header *asked = cpu->shared.reports;
	u32 slot = cpu->sample->pid % EHPROF_JIT_CHOICES;
	u32 choice = READ_ONCE(asked->jit_choices[slot]) ^
		     EHPROF_JIT_CHOICE(cpu->sample);
	struct vm_area_struct *vma;

	if (choice <= 1 || !READ_ONCE(asked->chooses_jit))
		return choice == 1 ? EHPROF_STOP_BUDGET : EHPROF_STOP_NONE;
	vma = ehprof_vma_at(current->mm, pc);
	cpu->met_new_jit = vma && vma->vm_flags & VM_WRITE;
	return cpu->met_new_jit ? EHPROF_STOP_NOT_LOADED : EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_mapping(struct ehprof_unwinder *unwinder,
					    u64 address,
					    struct ehprof_exec_mapping *mapping)
{
	struct ehprof_cpu_state *cpu =
		container_of(unwinder, struct ehprof_cpu_state, unwinder);
	struct ehprof_dso *dso;
	enum ehprof_stop_reason stop;

	if (!may_look_up(unwinder))
		return EHPROF_STOP_BUDGET;
	if (address != (unsigned long)address)
		return EHPROF_STOP_NO_MAPPING;
	stop = ehprof_vma_code_at(unwinder, address, mapping, cpu->shared.dsos);
	if (stop || !mapping->dso)
		return stop ?: stop_at_jit(cpu, address);

	dso = mapping->dso;
	if (unlikely(READ_ONCE(dso->layout)))
		cpu->met_interpreter |= ehprof_note_interp(
			cpu->shared.dsos->store, current->mm, mapping);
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

/* Without the mmap lock, memory can only be read by way of the page tables. */
static const struct ehprof_unwinder_ops unlocked_operations = {
	.read_absent = ehprof_user_page_read,
};

/* A search would be wasted on a host program that is running no script. */
static bool may_have_frames(const struct ehprof_interp_layout *layout,
			    const struct ehprof_unwinder *unwinder)
{
	u64 loop = EHPROF_FRAME(layout->id, layout->anchor);
	u32 i;

	for (i = 0; layout->search.loop_bytes && i < unwinder->nr_frames; i++)
		if (unwinder->frames[i] - loop < layout->search.loop_bytes)
			return true;
	return !i;
}

/* Unless @is_unwound, the unwinder's frames are not all of the stack. */
static void add_interp_stack(struct ehprof_cpu_state *cpu,
			     struct ehprof_record_builder *builder, u64 sp,
			     bool is_unwound)
{
	struct ehprof_interp_task task = { .stack_pointer = sp };
	const struct ehprof_interp_layout *layout =
		ehprof_noted_interp(cpu->shared.dsos->store, &task.anchor);
	u32 size = min_t(u32, ehprof_ring_room(&cpu->ring),
			 builder->size + EHPROF_MAX_INTERP_WORDS * sizeof(u64));
	u8 *record;

	if (!layout || layout->isa != cpu->unwinder.regs.isa ||
	    size < builder->size ||
	    (is_unwound && !may_have_frames(layout, &cpu->unwinder)))
		return;
	record = ehprof_record_builder_grow(builder, &cpu->ring, size);
	if (!record)
		return;
	task.main_stack_top = READ_ONCE(current->mm->start_stack);
	task.thread_pointer = ehprof_arch_thread_pointer(current, layout->isa);
	builder->nr_interp = ehprof_interp_follow(
		&cpu->unwinder, layout, &task, (u64 *)(record + builder->size),
		(size - builder->size) / sizeof(u64));
	builder->size += builder->nr_interp * sizeof(u64);
}

void ehprof_user_stack_add(struct ehprof_cpu_state *cpu,
			   struct ehprof_record_builder *builder)
{
	struct ehprof_unwinder *unwinder = &cpu->unwinder;
	const struct ehprof_isa_info *isa = ehprof_isa_info(unwinder->regs.isa);
	u64 sp = isa ? unwinder->regs.reg[isa->sp] : 0;
	struct mm_struct *mm = current->mm;
	bool needs_copy;

	ehprof_assert(irqs_disabled());
	ehprof_assert(rcu_read_lock_held());
	unwinder->budget = BUDGET - builder->nr_kernel * KERNEL_FRAME_STEPS;
	pagefault_disable();
	if (!EHPROF_MAY_LOCK_MAPPINGS || !ehprof_mmap_trylock_in_irq(mm)) {
		builder->stop_reason = EHPROF_STOP_LOCK_BUSY;
		unwinder->ops = &unlocked_operations;
		unwinder->budget -= LEFT_BY_INTERPRETER;
		add_interp_stack(cpu, builder, sp, false);
		ehprof_stack_copy_add(cpu, builder, false);
		pagefault_enable();
		return;
	}
	unwinder->ops = &operations;
	unwinder->frames = (void *)((u8 *)builder->sample + builder->size);
	unwinder->max_frames = EHPROF_MAX_USER_FRAMES;
	unwinder->nr_frames = 0;
	cpu->sample = builder->sample;
	cpu->met_interpreter = cpu->met_new_jit = false;
	unwinder->budget -= LEFT_BY_UNWINDER;

	builder->stop_reason = ehprof_unwind(unwinder);
	builder->nr_user = unwinder->nr_frames;
	builder->size += unwinder->nr_frames * sizeof(u64);
	needs_copy = builder->stop_reason == EHPROF_STOP_NOT_LOADED ||
		     builder->stop_reason == EHPROF_STOP_BUDGET;
	/* The reader can find who called a bad pointer. */
	needs_copy |= builder->flags & EHPROF_SAMPLE_CRASH &&
		      builder->nr_user == 1 &&
		      builder->stop_reason == EHPROF_STOP_NO_MAPPING;
	unwinder->budget += LEFT_BY_UNWINDER - needs_copy * LEFT_BY_INTERPRETER;
	if (unlikely(cpu->met_interpreter))
		add_interp_stack(cpu, builder, sp, !needs_copy);
	if (needs_copy) {
		unwinder->budget += LEFT_BY_INTERPRETER;
		ehprof_stack_copy_add(cpu, builder, true);
	}
	pagefault_enable();
	mmap_read_unlock(mm);
}
