/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Readable C++ and Rust names, at a bounded cost whoever wrote them. */
#ifndef EHPROF_SYMBOLS_DEMANGLE_H
#define EHPROF_SYMBOLS_DEMANGLE_H

#include "util/buf.h"

/*
 * Adds @name to @out, demangled if it can be, without C++ parameters or Rust
 * hashes. Needs up to 1 MiB of stack.
 */
void demangle_add(struct buf *out, const char *name);

#endif
