/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives every kernel the newest names for walking page tables with no lock. */
#ifndef EHPROF_COMPAT_PAGE_TABLE_H
#define EHPROF_COMPAT_PAGE_TABLE_H

#include "compat/compat.h"

#if !HAVE_P4D
#define p4d_t pgd_t
#define p4d_offset(pgd, address) (pgd)
#define p4d_none pgd_none
#endif

/* RISC-V folds levels as it boots, and exports no function that knows. */
#if defined(CONFIG_RISCV) && CONFIG_PGTABLE_LEVELS == 5
#undef p4d_offset_lockless
#undef pud_offset_lockless
#define p4d_offset_lockless(place, pgd, address)                      \
	(pgtable_l5_enabled ? pgd_pgtable(pgd) + p4d_index(address) : \
			      (p4d_t *)&(pgd))
#define pud_offset_lockless(place, p4d, address)                      \
	(pgtable_l4_enabled ? p4d_pgtable(p4d) + pud_index(address) : \
			      (pud_t *)&(p4d))
#endif
#ifndef p4d_offset_lockless
#define p4d_offset_lockless(place, pgd, address) p4d_offset(&(pgd), address)
#endif
#ifndef pud_offset_lockless
#define pud_offset_lockless(place, p4d, address) pud_offset(&(p4d), address)
#endif
#ifndef pmd_offset_lockless
#define pmd_offset_lockless(place, pud, address) pmd_offset(&(pud), address)
#endif

#if !defined(pmd_leaf) && defined(CONFIG_X86)
#define pmd_leaf pmd_large
#elif !defined(pmd_leaf) && defined(CONFIG_ARM64)
#define pmd_leaf pmd_sect
#elif !defined(pmd_leaf)
#define pmd_leaf(pmd) (IS_ENABLED(CONFIG_MIPS) && pmd_val(pmd) & ~PAGE_MASK)
#endif
#ifndef pud_leaf
#define pud_leaf(pud) false /* such a page counts as bad */
#endif

/* Each entry of a RISC-V huge page gives the first of its pages. */
#ifdef CONFIG_RISCV_ISA_SVNAPOT
#define ehprof_pte_is_plain(pte) (!pte_special(pte) && !pte_napot(pte))
#else
#define ehprof_pte_is_plain(pte) (!pte_special(pte))
#endif

#endif
