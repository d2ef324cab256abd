// SPDX-License-Identifier: GPL-2.0-or-later
/* Remembers the names of kernel addresses that cannot change. */
#include "recorder/kernel_names.h"

#include "util/map.h"
#include "util/text.h"

struct kernel_name {
	uint64_t address;
	size_t size;
	char text[];
};

void kernel_names_free(struct kernel_names *names)
{
	for (size_t i = 0; i < KERNEL_NAME_SLOTS; i++)
		free(TAKE(names->slots[i]));
}

/* Other code can take the place of a module, a BPF program or what has no name. */
static bool lasts(const char *text)
{
	return strchr(text, '+') && !strpbrk(text, "[\n") &&
	       !text_starts_with(text, "bpf_");
}

void kernel_names_find(struct kernel_names *names, struct backend *backend,
		       struct ehprof_kernel_name *request)
{
	uint64_t address = request->address;
	struct kernel_name **slot =
		&names->slots[hash_mix(0, address) % KERNEL_NAME_SLOTS];
	size_t size;

	if (*slot && (*slot)->address == address) {
		memcpy(request->name, (*slot)->text, (*slot)->size);
		return;
	}
	*request = (struct ehprof_kernel_name){ .address = address };
	if (backend->ops->kernel_symbol(backend, request))
		*request->name = '\0';
	if (!lasts(request->name))
		return;
	size = strlen(request->name) + 1;
	free(*slot);
	*slot = xmalloc(sizeof(**slot) + size);
	(*slot)->address = address;
	(*slot)->size = size;
	memcpy((*slot)->text, request->name, size);
}
