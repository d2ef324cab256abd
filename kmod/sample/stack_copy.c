// SPDX-License-Identifier: GPL-2.0-or-later
/* A stack copy: the registers, mappings and stack with which the reader goes on. */
#include "sample/record_builder.h"

#include "arch/arch.h"
#include "dso/vma.h"

#define MAX_VMAS 256
#define MAX_MAPPINGS 128
#define MAX_COPY_BYTES (128U << 10)
#define MAX_SEGMENTS 32
/* Pages looked at. A huge frame leaves many absent, and under the lock each faults. */
#define MAX_PAGES(locked) ((locked) ? 60 : 512)
#define PAGE_STEPS 40
#define MAX_SEARCH_STEPS 4400 /* among many mappings, its steps cost double */
#define CODE_BYTES 96
#define SIGNAL_WORDS 1536 /* of a signal frame with all vector registers */
/* The largest red zone of any instruction set. */
#define RED_ZONE 128
/* How far below its start a stack pointer is taken to be in the main stack. */
#define MAIN_STACK_BYTES (8UL << 20)
#define MAX_OVERFLOW_BYTES (1UL << 20)

#define MAPPING_BYTES (MAX_MAPPINGS * sizeof(struct ehprof_mapping))

struct copy {
	unsigned long at, end;
	bool locked;
	bool end_is_known; /* else the first absent page is the end */
	u8 *out, *out_end;
	unsigned int nr_segments, last_stack, nr_pages;
	struct ehprof_cpu_state *cpu;
	const struct ehprof_isa_info *isa;
};

/* A bulk copy can fault twice, and hardened usercopy's lock is unsafe here. */
static bool read_page(const struct copy *copy, void *out, size_t size)
{
	unsigned long word;

	return (copy->locked && !ehprof_load(word, copy->at) &&
		!raw_copy_from_user(out, (const void __user *)copy->at,
				    size)) ||
	       ehprof_user_page_read(copy->at, out, size);
}

static void copy_stack(struct copy *copy)
{
	struct ehprof_segment *segment = NULL;
	unsigned long segment_start = 0, start = copy->at;

	while (copy->at < copy->end &&
	       copy->nr_pages++ < MAX_PAGES(copy->locked)) {
		u8 *out = copy->out + (segment ? 0 : sizeof(*segment));
		size_t size = min(PAGE_SIZE - offset_in_page(copy->at),
				  copy->end - copy->at);

		if (out >= copy->out_end ||
		    (!segment && copy->nr_segments == MAX_SEGMENTS))
			break;
		size = min_t(size_t, size, copy->out_end - out);
		if (read_page(copy, out, size)) {
			if (!segment) {
				segment = (void *)copy->out;
				segment->address = segment_start = copy->at;
				copy->nr_segments++;
			}
			segment->size = copy->at + size - segment_start;
			copy->out = out + size;
		} else {
			segment = NULL;
			if (copy->at != start && !copy->end_is_known)
				copy->end = copy->at;
		}
		copy->at += size;
	}
}

/* A stack that has overflowed starts above @sp, past a gap or a guard. */
static struct vm_area_struct *stack_above(unsigned long sp)
{
	struct vm_area_struct *vma = ehprof_find_vma(current->mm, sp);

	if (!vma || vma->vm_start > sp + MAX_OVERFLOW_BYTES)
		return NULL;
	return ehprof_vma_readable(
		current->mm, vma->vm_start > sp ? vma->vm_start : vma->vm_end);
}

/* Returns false if there is nothing to copy. */
static bool bound_stack(struct copy *copy, u64 sp)
{
	unsigned long top = READ_ONCE(current->mm->start_stack), low = 0;

	if (sp >= TASK_SIZE || sp < RED_ZONE)
		return false;
	copy->end = TASK_SIZE;
	if (copy->locked) {
		struct vm_area_struct *vma =
			ehprof_vma_readable(current->mm, sp);

		if (!vma)
			vma = stack_above(sp);
		if (!vma) {
			copy->at = copy->end; /* all of it is unreadable */
			return false;
		}
		copy->end = vma->vm_end;
		low = vma->vm_start;
	}
	copy->end_is_known = copy->locked;
	/* Above the main stack lie only the arguments and the environment. */
	if (sp <= top && top < copy->end &&
	    (copy->locked || top - sp < MAIN_STACK_BYTES)) {
		copy->end = min(copy->end, (top + 16) & ~7UL);
		copy->end_is_known = true;
	}
	copy->at = max(low, (unsigned long)(sp - RED_ZONE) & ~7UL);
	return true;
}

/*
 * On an alternate signal stack, the thread's own is copied too: from the lowest word
 * of the signal frame, whose layout varies, that points just below that stack's top.
 * glibc keeps a thread's id there. A wrong guess only leaves the copy too short.
 */
static void copy_stacks(struct copy *copy, u64 sp)
{
	unsigned long top = thread_group_leader(current) ?
				    READ_ONCE(current->mm->start_stack) :
				    (unsigned long)current->clear_child_tid;
	unsigned long alt_top = current->sas_ss_sp + current->sas_ss_size;
	long word = copy->isa->word_size;
	const u8 *at = copy->out;

	if (on_sig_stack(sp) && bound_stack(copy, sp)) {
		copy->end = min(copy->end, alt_top & ~7UL);
		copy_stack(copy);
		copy->last_stack = copy->nr_segments;
		at += max(0L, (long)(copy->out - at) - SIGNAL_WORDS * word);
		for (sp = ~0ULL; at < copy->out; at += word) {
			u64 value = word == 8 ? *(u64 *)at : *(u32 *)at;

			if (top - value <= MAX_COPY_BYTES)
				sp = min(sp, value);
		}
	}
	if (bound_stack(copy, sp))
		copy_stack(copy);
}

/*
 * Writes them after the segments. Returns false if some are missing. The reader can
 * only come upon addresses that the registers and the copy hold, so it needs no others.
 */
static bool add_mappings(const struct copy *copy,
			 struct ehprof_stack_copy *header)
{
	struct ehprof_cpu_state *cpu = copy->cpu;
	const struct ehprof_regs *regs = &cpu->unwinder.regs;
	struct ehprof_mapping_search search = {
		.dsos = cpu->shared.dsos,
		.owner = ehprof_owner_of(cpu->shared.dsos, current, regs->isa),
		.out = (void *)copy->out,
		.room = MAX_MAPPINGS,
		.budget = cpu->unwinder.budget,
	};
	int nr_vmas = current->mm->map_count;
	bool listed;

	listed = nr_vmas <= MAX_VMAS &&
		 nr_vmas * EHPROF_LISTING_STEPS < search.budget / 2 &&
		 ehprof_vma_list(&search, current->mm);
	if (!listed) {
		search.count = 0;
		search.budget = min(search.budget, MAX_SEARCH_STEPS);
		listed = ehprof_vma_search(&search, (u8 *)&regs->pc,
					   (u8 *)(regs->reg + EHPROF_NR_REGS),
					   sizeof(u64), regs->pointer_mask) &&
			 ehprof_vma_search(&search, (u8 *)(header + 1),
					   copy->out, copy->isa->word_size,
					   regs->pointer_mask);
	}
	header->nr_mappings = search.count;
	return listed;
}

void ehprof_stack_copy_add(struct ehprof_cpu_state *cpu,
			   struct ehprof_record_builder *builder, bool locked)
{
	const struct ehprof_regs *regs = &cpu->unwinder.regs;
	struct copy copy = { .cpu = cpu, .isa = ehprof_isa_info(regs->isa) };
	u32 least = builder->size + sizeof(struct ehprof_stack_copy) +
		    MAPPING_BYTES;
	bool dies = builder->flags & EHPROF_SAMPLE_CRASH;
	struct ehprof_stack_copy *header;
	u8 *record;
	u32 size;

	ehprof_assert(irqs_disabled());
	ehprof_assert(faulthandler_disabled());
	if (!copy.isa)
		return;
	/* Take half of what is left, so that later copies still get some. */
	size = ehprof_ring_spare_room(&cpu->ring);
	if (size < least)
		return;
	size = least + min((size - least) >> !dies & ~7U, MAX_COPY_BYTES);
	record = ehprof_record_builder_grow(builder, &cpu->ring, size);
	if (!record)
		return;
	header = (void *)(record + builder->size);

	copy.out = (u8 *)(header + 1);
	copy.out_end = record + size - MAPPING_BYTES;
	/* If the reader follows the frame pointer after all, it needs the code. */
	if (locked && cpu->met_new_jit && !builder->nr_user) {
		copy.at = (regs->pc - CODE_BYTES / 2) & ~7UL;
		copy.end = copy.at + CODE_BYTES;
		copy_stack(&copy);
		copy.last_stack = copy.nr_segments;
	}
	copy.locked = locked;
	if (regs->valid >> copy.isa->sp & 1)
		copy_stacks(&copy, regs->reg[copy.isa->sp]);
	cpu->unwinder.budget -= copy.nr_pages * PAGE_STEPS;

	memcpy(header->regs, regs, sizeof(*regs));
	header->nr_segments = copy.nr_segments;
	/* One word more tells the stack's own end from that of a short copy. */
	header->copy_end = copy.at + (copy.at >= copy.end ? sizeof(u64) : 0);
	header->segment_bytes = copy.out - (u8 *)(header + 1);
	header->last_stack = copy.last_stack;
	header->nr_mappings = header->request_id = 0;
	if (!locked || !add_mappings(&copy, header))
		header->request_id = ehprof_deferred_maps_ask(
			cpu->shared.maps, current, regs->isa,
			builder->sample->exec_id, dies);
	builder->size = copy.out - record +
			header->nr_mappings * sizeof(struct ehprof_mapping);
	builder->flags |= EHPROF_SAMPLE_STACK_COPY;
	cpu->count.stack_copies++;
}
