// SPDX-License-Identifier: GPL-2.0-or-later
/* Registers and kernel stacks on arm64, for 64- and 32-bit tasks. */
#include "arch/arch.h"

#ifdef CONFIG_ARM64_PTR_AUTH
#include <asm/pointer_auth.h>
#endif

#define NR_ARM_REGS 15
#define SP_COLUMN 31

static u64 signature_mask(void)
{
#ifdef CONFIG_ARM64_PTR_AUTH
	return ptrauth_user_pac_mask();
#else
	return 0;
#endif
}

bool ehprof_arch_user_regs(struct pt_regs *regs, struct ehprof_regs *out)
{
	const struct pt_regs *user = task_pt_regs(current);
	unsigned int i;

	out->pc = user->pc;
	if (compat_user_mode(user)) {
		for (i = 0; i < NR_ARM_REGS; i++)
			out->reg[i] = (u32)user->regs[i];
		out->pointer_mask = 0;
		out->valid = (1U << NR_ARM_REGS) - 1;
		out->isa = EHPROF_ISA_ARM;
		out->flags = compat_thumb_mode(user) ? EHPROF_REGS_THUMB : 0;
		return true;
	}
	memcpy(out->reg, user->regs, sizeof(user->regs));
	out->reg[SP_COLUMN] = user->sp;
	out->pointer_mask = signature_mask();
	out->valid = ~0U;
	out->isa = EHPROF_ISA_ARM64;
	out->flags = 0;
	return true;
}

unsigned int ehprof_arch_kernel_stack(struct pt_regs *regs, u64 *frames,
				      unsigned int max)
{
	return ehprof_saved_kernel_stack(regs, frames, max);
}

bool ehprof_arch_is_vdso(const struct vm_area_struct *vma)
{
	return ehprof_is_special_mapping(vma);
}

u64 ehprof_arch_thread_pointer(enum ehprof_isa isa)
{
	if (isa == EHPROF_ISA_ARM)
		return read_sysreg(tpidrro_el0);
	return read_sysreg(tpidr_el0);
}
