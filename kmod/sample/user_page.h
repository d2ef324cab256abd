/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a user page through the page tables, with no lock and no fault. */
#ifndef EHPROF_SAMPLE_USER_PAGE_H
#define EHPROF_SAMPLE_USER_PAGE_H

#include "compat/compat.h"

/*
 * Copies whole words from within one page of the current task, if that is ordinary
 * memory and resident. Interrupts are off, and page faults are disabled.
 */
bool ehprof_user_page_read(unsigned long address, void *out, size_t size);

#endif
