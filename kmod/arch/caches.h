/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Data caches in which two mappings of one page can disagree.
 *
 * A cache with colours, as on most MIPS, agrees if the addresses have the same low
 * bits. The virtual cache of ARMv5 never does, but it comes with one CPU only, and
 * the kernel empties it whenever it changes the address space.
 */
#ifndef EHPROF_ARCH_CACHES_H
#define EHPROF_ARCH_CACHES_H

#include "compat/compat.h"

#include <linux/highmem.h>

#if defined(CONFIG_ARM)
#include <asm/cachetype.h>
#define ehprof_cache_has_colours() cache_is_vipt_aliasing()
#elif defined(CONFIG_MIPS)
#define ehprof_cache_has_colours() cpu_has_dc_aliases
#else
#define ehprof_cache_has_colours() false
#endif

#ifdef CONFIG_CPU_CACHE_VIVT
#define ehprof_virtual_cache_flush() flush_cache_all()
#define ehprof_virtual_cache_flush_page(address)                               \
	__cpuc_flush_dcache_area((void *)((unsigned long)(address)&PAGE_MASK), \
				 PAGE_SIZE)
#else
#define ehprof_virtual_cache_flush() ((void)0)
#define ehprof_virtual_cache_flush_page(address) ((void)0)
#endif

#endif
