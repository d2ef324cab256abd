/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names, files and lines of Java methods. */
#ifndef EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_METHODS_H
#define EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_METHODS_H

#include "runtimes/hotspot/hotspot_vm.h"

#define HOTSPOT_NO_BCI UINT64_MAX

struct hotspot_method {
	uint64_t hash; /* of all that was read */
	uint64_t seen_ns; /* when this was first found at its address */
	uint64_t read_ns; /* when it was last found there */
	uint32_t unloads; /* the JVM's count, as of before @read_ns */
	uint32_t nr_survivals; /* how often it was found again after that had changed */
	bool was_live; /* it was not just what a freed one leaves behind */
	uint64_t code,
		code_bytes; /* its bytecode, of which a native one has none */
	uint64_t pool_cache; /* which its interpreted frames point to */
	const char *name, *file;
	const uint8_t *lines;
	size_t line_bytes;
	uint32_t start_line;
};

/* The method that is at @address now, or NULL. It may have come as late as @live_ns. */
const struct hotspot_method *hotspot_method_at(struct hotspot_vm *vm,
					       const struct walk *walk,
					       uint64_t address,
					       uint64_t live_ns);
/* With HOTSPOT_NO_BCI, it has no line. */
struct source_frame hotspot_method_frame(const struct hotspot_vm *vm,
					 const struct hotspot_method *method,
					 uint64_t bci);
/* Takes one number from the JVM's compressed debug data. Returns false at @end. */
bool hotspot_take_number(const struct hotspot_vm *vm, const uint8_t **at,
			 const uint8_t *end, uint32_t *value);

#endif
