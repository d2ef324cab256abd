// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells the reader what it needs to name kernel addresses, now or later. */
#include "capture.h"

#include <linux/kallsyms.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#if defined(for_each_mod_mem_type)
#define CODE_START(mod) ((mod)->mem[MOD_TEXT].base)
#define CODE_SIZE(mod) ((mod)->mem[MOD_TEXT].size)
#elif defined(__module_layout_align)
#define CODE_START(mod) ((mod)->core_layout.base)
#define CODE_SIZE(mod) ((mod)->core_layout.text_size)
#else
#define CODE_START(mod) ((mod)->module_core)
#define CODE_SIZE(mod) ((mod)->core_text_size)
#endif

/*
 * Without kallsyms, nothing else says where a module lies. A module leaves the
 * list of /sys/module, under its lock, before its code is freed.
 */
static void describe_module_code(unsigned long address, char *out, size_t room)
{
	struct kset *all = THIS_MODULE->mkobj.kobj.kset;
	struct module_kobject *each;

	if (!all)
		return;
	spin_lock(&all->list_lock);
	list_for_each_entry(each, &all->list, kobj.entry) {
		struct module *mod = each->mod;
		unsigned long offset, first;

		offset = mod ? address - (unsigned long)CODE_START(mod) : 0;
		if (!mod || offset >= CODE_SIZE(mod))
			continue;
		first = round_down(offset, EHPROF_MODULE_CODE_BYTES);
		snprintf(out, room, "\n%s %lx %*phN", mod->name, offset,
			 min_t(int, CODE_SIZE(mod) - first,
			       EHPROF_MODULE_CODE_BYTES),
			 CODE_START(mod) + first);
	}
	spin_unlock(&all->list_lock);
}

void ehprof_kernel_name(struct ehprof_kernel_name *request)
{
	unsigned long address = request->address;
	char *name = request->name;
	size_t length;

	BUILD_BUG_ON(sizeof(request->name) < KSYM_SYMBOL_LEN);
	if (address != request->address)
		address = 0;
	sprint_symbol(name, address);
	length = strncmp(name, "0x", 2) ? strlen(name) : 0;
	memset(name + length, 0, sizeof(request->name) - length);
	if (!length || name[length - 1] == ']')
		describe_module_code(address, name + length,
				     sizeof(request->name) - length);
}

#define ADDRESS_OF(function) ((unsigned long)(function))

void ehprof_kernel_anchor(struct ehprof_kernel_anchor *anchor)
{
	*anchor = (struct ehprof_kernel_anchor){
		(unsigned long)schedule, { EHPROF_KERNEL_LANDMARKS(ADDRESS_OF) }
	};
}
