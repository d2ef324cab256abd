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
#elif !defined(pmd_leaf)
#define pmd_leaf pmd_sect
#endif

/* An entry is a structure, which the oldest READ_ONCE() cannot read. */
#define ehprof_read_entry(entry, place)                                      \
	do {                                                                 \
		unsigned long word__ = READ_ONCE(*(unsigned long *)(place)); \
                                                                             \
		BUILD_BUG_ON(sizeof(entry) != sizeof(word__));               \
		memcpy(&(entry), &word__, sizeof(word__));                   \
	} while (0)

#endif
