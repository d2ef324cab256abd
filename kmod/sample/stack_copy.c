// SPDX-License-Identifier: GPL-2.0-or-later
/* A stack copy: the registers, mappings and stack with which the reader goes on. */
#include "sample/stack_copy.h"

#include "arch/arch.h"
#include "dso/vma.h"
#include "sample/user_page.h"

#define MAX_VMAS 256
#define MAX_MAPPINGS 128
#define SEARCH_BUDGET 6000
#define MAX_COPY_BYTES (128U << 10)
/* Pages looked at, since a huge frame can leave many untouched. */
#define MAX_PAGES 512
#define MAX_SEGMENTS 32
/* The largest red zone of any instruction set. */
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
	struct ehprof_cpu_state *cpu;
	const struct ehprof_isa_info *isa;
};

/* Under the mmap lock, with page faults disabled. */
static bool read_mapped(unsigned long address, unsigned long *out, size_t size)
{
	unsigned long word;

	ehprof_assert_mmap_locked(current->mm);
	for (; size; size -= sizeof(word), address += sizeof(word)) {
		if (ehprof_load(word, address))
			return false;
		*out++ = word;
	}
	return true;
}

static bool read_page(const struct copy *copy, void *out, size_t size)
{
	return (copy->locked && read_mapped(copy->at, out, size)) ||
	       ehprof_user_page_read(copy->at, out, size);
}

static void copy_stack(struct copy *copy)
{
	struct ehprof_segment *segment = NULL;
	unsigned long segment_start = 0;
	unsigned int pages;

	for (pages = 0; pages < MAX_PAGES && copy->at < copy->end; pages++) {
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
			if (pages && !copy->end_is_known)
				copy->end = copy->at;
		}
		copy->at += size;
	}
}

static void bound_stack(const struct ehprof_regs *regs, struct copy *copy)
{
	unsigned int column = copy->isa->sp;
	unsigned long top = READ_ONCE(current->mm->start_stack), low = 0;
	u64 sp = regs->reg[column];

	if (!(regs->valid >> column & 1) || sp >= TASK_SIZE || sp < RED_ZONE)
		return;
	copy->end = TASK_SIZE;
	if (copy->locked) {
		struct vm_area_struct *vma =
			ehprof_vma_readable(current->mm, sp);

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
	return ehprof_vma_search(search, word) &&
	       (offset_in_page(word) > 1 ||
		ehprof_vma_search(search, word - 2));
}

/*
 * The reader can only come upon addresses that the copy holds, so it needs only
 * their mappings. The segments' headers are searched too, which does no harm.
 */
static bool search_mappings(struct ehprof_mapping_search *search,
			    const struct ehprof_regs *regs, bool wide,
			    const u8 *words, const u8 *end)
{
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

/* Writes them after the segments. Returns false if some are missing. */
static bool add_mappings(const struct copy *copy,
			 struct ehprof_stack_copy *header)
{
	struct ehprof_mapping *out = (void *)copy->out;
	struct ehprof_cpu_state *cpu = copy->cpu;
	const struct ehprof_regs *regs = &cpu->unwinder.regs;
	struct ehprof_owner owner;
	struct ehprof_mapping_search search = {
		.dsos = cpu->shared.dsos,
		.owner = &owner,
		.out = out,
		.count = MAX_MAPPINGS,
		.room = MAX_MAPPINGS,
		.budget = SEARCH_BUDGET,
	};
	bool listed;

	ehprof_owner_of_current(cpu->shared.dsos, regs->isa, &owner);
	listed = current->mm->map_count <= MAX_VMAS &&
		 ehprof_vma_list(cpu->shared.dsos, current->mm, &owner,
				 MAX_VMAS, out, &search.count);
	if (!listed) {
		search.count = 0;
		listed = search_mappings(&search, regs,
					 copy->isa->word_size == 8,
					 (u8 *)(header + 1), (u8 *)out);
	}
	header->nr_mappings = search.count;
	return listed;
}

void ehprof_stack_copy_add(struct ehprof_cpu_state *cpu,
			   struct ehprof_record_builder *builder, bool locked)
{
	const struct ehprof_regs *regs = &cpu->unwinder.regs;
	struct copy copy = { .locked = locked, .cpu = cpu };
	u32 least = builder->size + sizeof(struct ehprof_stack_copy) +
		    MAPPING_BYTES;
	struct ehprof_stack_copy *header;
	u8 *record;
	u32 size;

	ehprof_assert(irqs_disabled());
	ehprof_assert(faulthandler_disabled());
	copy.isa = ehprof_isa_info(regs->isa);
	if (!copy.isa)
		return;
	/* Take half of what is left, so that later copies still get some. */
	size = ehprof_ring_spare_room(&cpu->ring);
	if (size < least)
		return;
	size = least + min((size - least) / 2 & ~7U, MAX_COPY_BYTES);
	record = ehprof_record_builder_grow(builder, &cpu->ring, size);
	if (!record)
		return;
	header = (void *)(record + builder->size);

	copy.out = (u8 *)(header + 1);
	copy.out_end = record + size - MAPPING_BYTES;
	bound_stack(regs, &copy);
	copy_stack(&copy);

	memcpy(header->regs, regs, sizeof(*regs));
	header->nr_segments = copy.nr_segments;
	/* One word more tells the stack's own end from that of a short copy. */
	header->copy_end = copy.at + (copy.at >= copy.end ? sizeof(u64) : 0);
	header->segment_bytes = copy.out - (u8 *)(header + 1);
	header->reserved = 0;
	header->nr_mappings = 0;
	if (locked && add_mappings(&copy, header))
		header->request_id = 0;
	else
		header->request_id =
			ehprof_deferred_maps_ask(cpu->shared.maps, regs->isa);
	builder->size = copy.out - record +
			header->nr_mappings * sizeof(struct ehprof_mapping);
	builder->flags |= EHPROF_SAMPLE_STACK_COPY;
	cpu->count.stack_copies++;
}
