// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * NUMA balancing makes a page inaccessible, to learn who touches it next. An
 * outer frame's page is never touched, and an interrupt cannot take the fault,
 * so such a page is read through the kernel's own mapping of it.
 *
 * The page tables are walked as fast GUP walks them: none is freed while this
 * CPU has interrupts off. The page itself can be, so it is read with a copy that
 * survives a fault, and the bytes count only if it is still mapped afterwards.
 */
#include "sample/cold_page.h"

#if EHPROF_HAS_COLD_PAGES
#include "compat/page_table.h"

static bool find_pmd(unsigned long address, pmd_t *pmd)
{
	pgd_t *pgd_place = pgd_offset(current->mm, address), pgd;
	p4d_t *p4d_place, p4d;
	pud_t *pud_place, pud;

	ehprof_read_entry(pgd, pgd_place);
	if (pgd_none(pgd))
		return false;
	p4d_place = p4d_offset_lockless(pgd_place, pgd, address);
	ehprof_read_entry(p4d, p4d_place);
	if (p4d_none(p4d))
		return false;
	pud_place = pud_offset_lockless(p4d_place, p4d, address);
	ehprof_read_entry(pud, pud_place);
	/* A page of a gigabyte counts as bad. */
	if (!pud_present(pud) || pud_bad(pud))
		return false;
	ehprof_read_entry(*pmd, pmd_offset_lockless(pud_place, pud, address));
	return pmd_present(*pmd);
}

/* Anonymous memory is ordinary memory, whichever mapping it belongs to. */
static bool is_anonymous(unsigned long pfn)
{
	return pfn_valid(pfn) && PageAnon(pfn_to_page(pfn));
}

/* Where the kernel maps the byte at @address, or NULL. */
static const u8 *kernel_address(unsigned long address)
{
	unsigned long pfn, offset = offset_in_page(address);
	pmd_t pmd;
	pte_t pte;

	if (address >= TASK_SIZE || !find_pmd(address, &pmd))
		return NULL;
	if (pmd_trans_huge(pmd)) {
		pfn = pmd_pfn(pmd);
		offset = address & ~PMD_MASK;
	} else {
		/* On old kernels an inaccessible huge page is not bad. */
		if (pmd_leaf(pmd) || pmd_bad(pmd))
			return NULL;
		ehprof_read_entry(pte, pte_offset_kernel(&pmd, address));
		if (!pte_present(pte) || pte_special(pte))
			return NULL;
		pfn = pte_pfn(pte);
	}
	if (!is_anonymous(pfn))
		return NULL;
	return (const u8 *)page_address(pfn_to_page(pfn)) + offset;
}

bool ehprof_cold_page_read(unsigned long address, void *out, size_t size)
{
	const u8 *bytes = kernel_address(address);

	ehprof_assert(irqs_disabled());
	if (!bytes || copy_from_kernel_nofault(out, bytes, size))
		return false;
	smp_rmb(); /* the bytes are read before the page tables are again */
	return kernel_address(address) == bytes;
}
#endif
