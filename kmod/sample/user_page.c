// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * This reads a stack while the mmap lock is busy. It also reads a page that the
 * kernel has made inaccessible to learn who touches it next, as NUMA balancing does,
 * and as fork does on CPUs that keep no accessed bit. An outer frame's page is never
 * touched, and an interrupt cannot take the fault.
 *
 * Nothing holds the page, and on ARM and RISC-V nothing holds its tables either. So
 * each is read with a copy that survives a fault, and the bytes count only if the
 * same page is still mapped afterwards.
 */
#include "sample/record_builder.h"

#include "arch/caches.h"
#include "compat/page_table.h"

/* An entry of two words can be torn. Tables that have such entries stay. */
#define read_entry(entry, place)                                      \
	(!copy_from_kernel_nofault(&(entry), place, sizeof(entry)) && \
	 (sizeof(entry) == sizeof(long) ||                            \
	  !memcmp(&(entry), place, sizeof(entry))))

static bool find_pmd(unsigned long address, pmd_t *pmd)
{
	pgd_t *pgd_place = pgd_offset(current->mm, address), pgd;
	p4d_t *p4d_place, p4d;
	pud_t *pud_place, pud;

	if (address >= TASK_SIZE || !read_entry(pgd, pgd_place) ||
	    pgd_none(pgd))
		return false;
	p4d_place = p4d_offset_lockless(pgd_place, pgd, address);
	if (!read_entry(p4d, p4d_place) || p4d_none(p4d))
		return false;
	pud_place = pud_offset_lockless(p4d_place, p4d, address);
	if (!read_entry(pud, pud_place) || !pud_present(pud) || pud_bad(pud) ||
	    pud_leaf(pud))
		return false;
	return read_entry(*pmd, pmd_offset_lockless(pud_place, pud, address)) &&
	       pmd_present(*pmd);
}

/* A device's memory has no page, or a reserved one. */
static struct page *ordinary_page(unsigned long pfn)
{
	return pfn_valid(pfn) && !PageReserved(pfn_to_page(pfn)) ?
		       pfn_to_page(pfn) :
		       NULL;
}

static struct page *find_page(unsigned long address)
{
	pte_t *table, pte;
	bool found;
	pmd_t pmd;

	if (!find_pmd(address, &pmd))
		return NULL;
#ifdef CONFIG_TRANSPARENT_HUGEPAGE
	if (pmd_trans_huge(pmd))
		return ordinary_page(pmd_pfn(pmd) +
				     (address & ~PMD_MASK) / PAGE_SIZE);
#endif
	/* On old kernels an inaccessible huge page is not bad. */
	if (pmd_leaf(pmd) || pmd_bad(pmd))
		return NULL;
	/* Only on RISC-V can the entry come from a table that has been freed. */
	if (IS_ENABLED(CONFIG_RISCV) &&
	    !virt_addr_valid(pte_offset_kernel(&pmd, 0)))
		return NULL;
	table = IS_ENABLED(CONFIG_HIGHPTE) ? kmap_atomic(pmd_page(pmd)) :
					     pte_offset_kernel(&pmd, 0);
	found = read_entry(pte, table + address / PAGE_SIZE % PTRS_PER_PTE);
	if (IS_ENABLED(CONFIG_HIGHPTE))
		kunmap_atomic(table);
	if (!found || !pte_present(pte) || !ehprof_pte_is_plain(pte))
		return NULL;
	return ordinary_page(pte_pfn(pte));
}

/*
 * The kernel's own mapping has another colour, so this goes by the task's. The page
 * stays meanwhile: such a machine has one CPU, or unmaps by interrupting this one.
 */
static bool read_coloured(struct page *page, unsigned long address, u32 *out,
			  size_t size)
{
	size_t done = 0;

	while (done < size && !ehprof_load(out[done / 4], address + done))
		done += 4;
#if HAVE_MIPS_COPY_FROM_USER_PAGE
	if (done < size && PageAnon(page) && !PageHighMem(page)) {
		copy_from_user_page(
			NULL, page, address, out,
			page_address(page) + offset_in_page(address), size);
		return true;
	}
#endif
	return done == size;
}

bool ehprof_user_page_read(unsigned long address, void *out, size_t size)
{
	struct page *page = find_page(address);
	bool failed;
	u8 *bytes;

	ehprof_assert(irqs_disabled());
	if (!page)
		return false;
	if (ehprof_cache_has_colours())
		return read_coloured(page, address, out, size);
	bytes = kmap_atomic(page);
	ehprof_virtual_cache_flush_page(address);
	failed = copy_from_kernel_nofault(out, bytes + offset_in_page(address),
					  size);
	/* Lines that stayed would hide the task's next writes from the kernel. */
	ehprof_virtual_cache_flush_page(bytes);
	kunmap_atomic(bytes);
	smp_rmb(); /* the bytes are read before the page tables are again */
	return !failed && find_page(address) == page;
}
