// SPDX-License-Identifier: GPL-2.0-or-later
/* A spill: the registers, mappings and stack with which the reader goes on. */
#include "mappings.h"
#include "sampler.h"

#include <linux/highmem.h>

#define MAX_VMAS 256
#define MAX_MAPPINGS 128
#define MAX_COPY_BYTES (128U << 10)
/* Pages looked at, since a huge frame can leave many untouched. */
#define MAX_PAGES 512
#define MAX_EXTENTS 32
/* x86-64 code may keep data this far below the stack pointer. */
#define RED_ZONE 128
/* How far below its start a stack pointer is taken to be in the main stack. */
#define MAIN_STACK_BYTES (8UL << 20)

#define FIXED_BYTES                    \
	(sizeof(struct ehprof_spill) + \
	 MAX_MAPPINGS * sizeof(struct ehprof_mapping))

struct copy {
	unsigned long at, end;
	bool locked;
	bool end_is_known; /* else the first absent page is the end */
	u8 *out, *out_end;
	unsigned int nr_extents;
	struct ehprof_cpu *cpu;
};

/* Under the mmap lock, with page faults disabled. */
static bool read_mapped(unsigned long address, unsigned long *out, size_t size)
{
	unsigned long word;

	for (; size; size -= sizeof(word), address += sizeof(word)) {
		if (ehprof_load(word, address))
			return false;
		*out++ = word;
	}
	return true;
}

/*
 * Without the lock, only a page that can be pinned is surely ordinary memory.
 * The pinning can free a page that is being unmapped, which a real-time kernel
 * may not do here, and only on x86 do disabled interrupts hold that off.
 */
static bool read_pinned(struct ehprof_cpu *cpu, unsigned long address,
			void *out, size_t size)
{
	struct page *page;
	u8 *bytes;

	if ((!EHPROF_MAY_LOCK_MAPPINGS && !IS_ENABLED(CONFIG_X86)) ||
	    READ_ONCE(cpu->pinned) ||
	    get_user_pages_fast_only(address & PAGE_MASK, 1, 0, &page) != 1)
		return false;
	bytes = kmap_atomic(page);
	memcpy(out, bytes + offset_in_page(address), size);
	kunmap_atomic(bytes);
	if (!ehprof_put_page_in_irq(page)) {
		/* The copy is done before the worker can free the page. */
		smp_store_release(&cpu->pinned, page);
		ehprof_worker_ask(cpu->cap, EHPROF_JOB_UNPIN);
	}
	return true;
}

void ehprof_spill_unpin(struct ehprof_capture *cap)
{
	unsigned int number;

	for (number = 0; number < nr_cpu_ids; number++) {
		struct ehprof_cpu *cpu = ehprof_capture_cpu(cap, number);
		struct page *page = cpu ? xchg(&cpu->pinned, NULL) : NULL;

		if (page)
			put_page(page);
	}
}

static void copy_stack(struct copy *copy)
{
	struct ehprof_extent *extent = NULL;
	unsigned long extent_start = 0;
	unsigned int pages;

	for (pages = 0; pages < MAX_PAGES && copy->at < copy->end; pages++) {
		u8 *out = copy->out + (extent ? 0 : sizeof(*extent));
		size_t size = min(PAGE_SIZE - offset_in_page(copy->at),
				  copy->end - copy->at);

		if (out >= copy->out_end ||
		    (!extent && copy->nr_extents == MAX_EXTENTS))
			break;
		size = min_t(size_t, size, copy->out_end - out);
		if (copy->locked ?
			    read_mapped(copy->at, (void *)out, size) :
			    read_pinned(copy->cpu, copy->at, out, size)) {
			if (!extent) {
				extent = (void *)copy->out;
				extent->address = extent_start = copy->at;
				copy->nr_extents++;
			}
			extent->size = copy->at + size - extent_start;
			copy->out = out + size;
		} else {
			extent = NULL;
			if (pages && !copy->end_is_known)
				copy->end = copy->at;
		}
		copy->at += size;
	}
}

static void bound_stack(const struct ehprof_regs *regs, struct copy *copy)
{
	unsigned int column = ehprof_sp_reg(regs->isa);
	unsigned long top = READ_ONCE(current->mm->start_stack), low = 0;
	u64 sp = regs->reg[column];

	if (!(regs->valid >> column & 1) || sp >= TASK_SIZE || sp < RED_ZONE)
		return;
	copy->end = TASK_SIZE;
	if (copy->locked) {
		struct vm_area_struct *vma =
			ehprof_readable_vma(current->mm, sp);

		if (!vma) {
			copy->at = copy->end; /* all of it is unreadable */
			return;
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
}

void ehprof_spill_add(struct ehprof_cpu *cpu, struct ehprof_draft *draft,
		      bool locked)
{
	const struct ehprof_regs *regs = &cpu->walk.regs;
	struct copy copy = { .locked = locked, .cpu = cpu };
	u32 least = draft->size + FIXED_BYTES, size;
	unsigned int nr_mappings = 0;
	struct ehprof_mapping *mappings;
	struct ehprof_spill *spill;
	struct ehprof_owner owner;
	bool listed = false;
	u8 *record;

	/* Half of what is left, so that a run of spills shrinks, not stops. */
	size = ehprof_ring_room(&cpu->ring);
	if (size < least)
		return;
	size = least + min((size - least) / 2 & ~7U, MAX_COPY_BYTES);
	record = ehprof_ring_reserve(&cpu->ring, size);
	if (!record)
		return;
	if (record != (u8 *)draft->sample)
		memmove(record, draft->sample, draft->size);
	draft->sample = (void *)record;
	spill = (void *)(record + draft->size);
	mappings = (void *)(spill + 1);

	if (locked) {
		nr_mappings = MAX_MAPPINGS;
		ehprof_owner_of_current(cpu->cap, regs->isa, &owner);
		listed = ehprof_mappings_list(cpu->cap, current->mm, &owner,
					      MAX_VMAS, mappings, &nr_mappings);
	}
	copy.out = (u8 *)(mappings + nr_mappings);
	copy.out_end = record + size;
	bound_stack(regs, &copy);
	copy_stack(&copy);

	memcpy(spill->regs, regs, sizeof(*regs));
	spill->ticket = listed ? 0 : ehprof_late_ask(cpu->cap, regs->isa);
	spill->nr_mappings = nr_mappings;
	spill->nr_extents = copy.nr_extents;
	spill->copy_end = copy.at;
	draft->size = copy.out - record;
	draft->flags |= EHPROF_SAMPLE_SPILL;
	cpu->count.spills++;
}
