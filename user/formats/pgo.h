/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Sample profiles for compilers: counts by source line, within functions and
 * the calls that were inlined into them.
 */
#ifndef EHPROF_FORMATS_PGO_H
#define EHPROF_FORMATS_PGO_H

#include "profile/profile.h"
#include "util/buf.h"
#include "util/error.h"
#include "util/map.h"

enum pgo_compiler {
	PGO_LLVM,
	PGO_GCC
};

/* The first gcc that tells the blocks of one line apart. */
#define PGO_GCC_DISCRIMINATORS 13

/* The compiler that is to read the profile. */
struct pgo_target {
	enum pgo_compiler compiler;
	/* Major versions. Each gcc numbers the blocks of a line in its own way. */
	unsigned int gcc_version; /* 0 for the next one, else that on PATH */
	unsigned int built_by_gcc; /* 0 if the lines came from no known gcc */
};

enum pgo_kind {
	PGO_LINE, /* holds targets */
	PGO_FUNCTION, /* holds lines, then inlined functions */
	PGO_TARGET, /* a function that was called from a line */
};

struct pgo_node {
	enum pgo_kind kind;
	/* In the parent function, counted from its declaration. */
	uint32_t offset, discriminator;
	uint32_t name; /* an index in the names; 0 for a line */
	uint64_t count;
	struct pgo_node *parent;
	VEC(struct pgo_node *) children; /* sorted, by kind first */
};

struct pgo {
	struct pgo_target target;
	struct pgo_node root; /* holds the functions that were not inlined */
	struct map nodes; /* all others, by a hash of the parent and the key */
	struct profile *names; /* used for its strings alone */
};

/* Counts the samples in the binary of @mapping. Free @pgo after an error too. */
struct error *pgo_init(struct pgo *pgo, const struct profile *profile,
		       uint32_t mapping, const struct pgo_target *target);
void pgo_free(struct pgo *pgo);
/* An estimate of the count at a function's entry. */
uint64_t pgo_head(const struct pgo_node *function);

/* For clang -fprofile-sample-use and gcc -fauto-profile. Both append to @out. */
void pgo_llvm_write(const struct pgo *pgo, struct buf *out);
void pgo_gcov_write(const struct pgo *pgo, struct buf *out);

#endif
