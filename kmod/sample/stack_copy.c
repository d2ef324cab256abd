// SPDX-License-Identifier: GPL-2.0-or-later
/* A spill: the registers, mappings and stack with which the reader goes on. */
#include "sample/cold_page.h"
#include "dso/vma.h"
#include "events/event_control.h"

#include <linux/highmem.h>

#define MAX_VMAS 256
#define MAX_MAPPINGS 128
#define SEARCH_BUDGET 6000
#define MAX_COPY_BYTES (128U << 10)
/* Pages looked at, since a huge frame can leave many untouched. */
#define MAX_PAGES 512
#define MAX_EXTENTS 32
/* x86-64 code may keep data this far below the stack pointer. */
#define RED_ZONE 128
/* How far below its start a stack pointer is taken to be in the main stack. */
#define MAIN_STACK_BYTES (8UL << 20)

#define MAPPING_BYTES (MAX_MAPPINGS * sizeof(struct ehprof_mapping))

struct copy {
	unsigned long at, end;
	bool locked;
	bool end_is_known; /* else the first absent page is the end */
	u8 *out, *out_end;
	unsigned int nr_segments;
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
		ehprof_worker_ask(cpu->capture, EHPROF_JOB_UNPIN);
	}
	return true;
}

void ehprof_spill_unpin(struct ehprof_capture *capture)
{
	unsigned int number;

	for (number = 0; number < nr_cpu_ids; number++) {
		struct ehprof_cpu *cpu = ehprof_capture_cpu(capture, number);
		struct page *page = cpu ? xchg(&cpu->pinned, NULL) : NULL;

		if (page)
			put_page(page);
	}
}

static bool read_page(const struct copy *copy, void *out, size_t size)
{
	return (copy->locked ? read_mapped(copy->at, out, size) :
			       read_pinned(copy->cpu, copy->at, out, size)) ||
	       ehprof_read_cold_page(copy->at, out, size);
}

static void copy_stack(struct copy *copy)
{
	struct ehprof_segment *extent = NULL;
	unsigned long extent_start = 0;
	unsigned int pages;

	for (pages = 0; pages < MAX_PAGES && copy->at < copy->end; pages++) {
		u8 *out = copy->out + (extent ? 0 : sizeof(*extent));
		size_t size = min(PAGE_SIZE - offset_in_page(copy->at),
				  copy->end - copy->at);

		if (out >= copy->out_end ||
		    (!extent && copy->nr_segments == MAX_EXTENTS))
			break;
		size = min_t(size_t, size, copy->out_end - out);
		if (read_page(copy, out, size)) {
			if (!extent) {
				extent = (void *)copy->out;
				extent->address = extent_start = copy->at;
				copy->nr_segments++;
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
	unsigned int column = ehprof_isa_info(regs->isa)->sp;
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

/* A return address lies just past its call, which can end a mapping. */
static bool search_word(struct ehprof_mapping_search *search,
			const struct ehprof_regs *regs, u64 word)
{
	word &= ~regs->pointer_mask;
	return ehprof_mappings_find(search, word) &&
	       (offset_in_page(word) > 1 ||
		ehprof_mappings_find(search, word - 2));
}

/*
 * The reader can only come upon addresses that the spill holds, so it needs only
 * their mappings. The extents' headers are searched too, which does no harm.
 */
static bool search_mappings(struct ehprof_mapping_search *search,
			    const struct ehprof_regs *regs, const u8 *words,
			    const u8 *end)
{
	bool wide = regs->isa == EHPROF_ISA_X86_64 ||
		    regs->isa == EHPROF_ISA_ARM64;
	unsigned int i;

	if (!search_word(search, regs, regs->pc))
		return false;
	for (i = 0; i < EHPROF_NR_REGS; i++)
		if (regs->valid >> i & 1 &&
		    !search_word(search, regs, regs->reg[i]))
			return false;
	for (; words < end; words += wide ? sizeof(u64) : sizeof(u32))
		if (!search_word(search, regs,
				 wide ? *(u64 *)words : *(u32 *)words))
			return false;
	return true;
}

/* Writes them at @out, after the extents. Returns false if some are missing. */
static bool add_mappings(struct ehprof_cpu *cpu,
			 struct ehprof_stack_copy *spill,
			 struct ehprof_mapping *out)
{
	const struct ehprof_regs *regs = &cpu->walk.regs;
	struct ehprof_owner owner;
	struct ehprof_mapping_search search = {
		.capture = cpu->capture,
		.owner = &owner,
		.out = out,
		.count = MAX_MAPPINGS,
		.room = MAX_MAPPINGS,
		.budget = SEARCH_BUDGET,
	};
	bool listed;

	ehprof_owner_of_current(cpu->capture, regs->isa, &owner);
	listed = current->mm->map_count <= MAX_VMAS &&
		 ehprof_mappings_list(cpu->capture, current->mm, &owner,
				      MAX_VMAS, out, &search.count);
	if (!listed) {
		search.count = 0;
		listed = search_mappings(&search, regs, (u8 *)(spill + 1),
					 (u8 *)out);
	}
	spill->nr_mappings = search.count;
	return listed;
}

void ehprof_spill_add(struct ehprof_cpu *cpu, struct ehprof_draft *draft,
		      bool locked)
{
	const struct ehprof_regs *regs = &cpu->walk.regs;
	struct copy copy = { .locked = locked, .cpu = cpu };
	u32 least =
		draft->size + sizeof(struct ehprof_stack_copy) + MAPPING_BYTES;
	struct ehprof_stack_copy *spill;
	u8 *record;
	u32 size;

	/* Half of what is left, so that a run of spills shrinks, not stops. */
	size = ehprof_ring_spare_room(&cpu->ring);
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

	copy.out = (u8 *)(spill + 1);
	copy.out_end = record + size - MAPPING_BYTES;
	bound_stack(regs, &copy);
	copy_stack(&copy);

	memcpy(spill->regs, regs, sizeof(*regs));
	spill->nr_segments = copy.nr_segments;
	/* One word more tells the stack's own end from that of a short copy. */
	spill->copy_end = copy.at + (copy.at >= copy.end ? sizeof(u64) : 0);
	spill->segment_bytes = copy.out - (u8 *)(spill + 1);
	spill->reserved = 0;
	spill->nr_mappings = 0;
	if (locked && add_mappings(cpu, spill, (void *)copy.out))
		spill->request_id = 0;
	else
		spill->request_id = ehprof_late_ask(cpu->capture, regs->isa);
	draft->size = copy.out - record +
		      spill->nr_mappings * sizeof(struct ehprof_mapping);
	draft->flags |= EHPROF_SAMPLE_STACK_COPY;
	cpu->count.spills++;
}
