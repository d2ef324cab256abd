// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The current task's user stack. This is the unwinder's host in the kernel: it
 * runs with interrupts off, under RCU and the mmap lock, and cannot fault.
 */
#include "sample/cold_page.h"
#include "dso/vma.h"
#include "events/event_control.h"

/* For a whole sample. A step is some 25 instructions. */
#define BUDGET 20000
/* A walk whose budget is spent still brings its registers up to date. */
#define OVERDRAFT 1000

/* The walker tests its budget only now and then, so lookups test it too. */
static bool may_look_up(struct ehprof_unwinder *walk)
{
	walk->budget -= EHPROF_LOOKUP_STEPS;
	return walk->budget > -OVERDRAFT;
}

static enum ehprof_stop_reason find_mapping(struct ehprof_unwinder *walk,
					    u64 address,
					    struct ehprof_exec_mapping *code)
{
	struct ehprof_cpu *cpu = container_of(walk, struct ehprof_cpu, walk);
	struct ehprof_dso *object;
	struct vm_area_struct *vma;
	enum ehprof_stop_reason end;

	if (!may_look_up(walk))
		return EHPROF_STOP_BUDGET;
	if (address != (unsigned long)address)
		return EHPROF_STOP_NO_MAPPING;
	vma = ehprof_vma_at(current->mm, address);
	if (!vma || !(vma->vm_flags & VM_EXEC))
		return EHPROF_STOP_NO_MAPPING;
	end = ehprof_mapping_code(cpu->capture, vma, walk->regs.isa, NULL, code,
				  &walk->budget);
	if (end)
		return end;
	if (address < code->start)
		return EHPROF_STOP_NO_MAPPING;
	if (!code->dso)
		return EHPROF_STOP_NONE;

	object = code->dso;
	if (unlikely(READ_ONCE(object->script)))
		cpu->interpreter = *code;
	/* An id has come round again, and may still be in the cache. */
	if (unlikely(cpu->cache_epoch !=
		     READ_ONCE(cpu->capture->objects.epoch))) {
		cpu->cache_epoch = READ_ONCE(cpu->capture->objects.epoch);
		memset(walk->cache, 0, ehprof_cache_size());
	}
	return EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_table(struct ehprof_unwinder *walk,
					  void *object, u64 frame,
					  struct ehprof_table *table)
{
	return ehprof_tables_find(object, frame, table, &walk->budget) ?
		       EHPROF_STOP_NONE :
		       EHPROF_STOP_NOT_LOADED;
}

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *walk,
					   u64 address,
					   struct ehprof_memory_range *window)
{
	struct vm_area_struct *vma;

	if (!may_look_up(walk))
		return EHPROF_STOP_BUDGET;
	vma = ehprof_readable_vma(current->mm, address);
	if (!vma)
		return EHPROF_STOP_UNREADABLE;
	window->start = vma->vm_start;
	window->end = vma->vm_end;
	window->bias = 0;
	return EHPROF_STOP_NONE;
}

static const struct ehprof_unwinder_ops operations = {
	.find_mapping = find_mapping,
	.find_table = find_table,
	.find_memory = find_memory,
	.read_absent = ehprof_read_cold_page,
};

static bool spills(enum ehprof_stop_reason end)
{
	return end == EHPROF_STOP_NOT_LOADED || end == EHPROF_STOP_BUDGET;
}

void ehprof_stack_add(struct ehprof_cpu *cpu, struct ehprof_draft *draft)
{
	struct ehprof_unwinder *walk = &cpu->walk;
	struct mm_struct *mm = current->mm;

	if (!EHPROF_MAY_LOCK_MAPPINGS || !ehprof_mmap_trylock_in_irq(mm)) {
		draft->end = EHPROF_STOP_LOCK_BUSY;
		pagefault_disable();
		ehprof_spill_add(cpu, draft, false);
		pagefault_enable();
		return;
	}
	walk->ops = &operations;
	walk->frames = (void *)((u8 *)draft->sample + draft->size);
	walk->max_frames = EHPROF_MAX_USER_FRAMES;
	walk->nr_frames = 0;
	walk->budget = BUDGET;

	pagefault_disable();
	draft->end = ehprof_unwind(walk);
	draft->nr_user = walk->nr_frames;
	draft->size += walk->nr_frames * sizeof(u64);
	if (unlikely(cpu->interpreter.dso)) {
		ehprof_interp_add(cpu, draft);
		cpu->interpreter.dso = NULL;
	}
	if (spills(draft->end))
		ehprof_spill_add(cpu, draft, true);
	pagefault_enable();
	mmap_read_unlock(mm);
}
