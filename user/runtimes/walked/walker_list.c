// SPDX-License-Identifier: GPL-2.0-or-later
/* The list of walkers. */
#include "runtimes/walked/walker_list.h"

static const struct walker_ops *const walkers[] = {
#if WITH_V8
	&v8_walker,
#endif
#if WITH_HOTSPOT
	&hotspot_walker,
#endif
	NULL,
};

bool walker_list_detect(uint32_t id, struct elf_file *elf,
			struct walker_dso *out, const char **hint)
{
	for (const struct walker_ops *const *ops = walkers; *ops; ops++) {
		*out = (struct walker_dso){ *ops, id, elf_file_info(elf)->isa };
		if ((*ops)->detect(elf, out, hint))
			return true;
	}
	return false;
}
