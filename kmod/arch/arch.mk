# SPDX-License-Identifier: GPL-2.0-or-later
# Included by Kbuild: adds this architecture's objects to ehprof-y.

ehprof-arch-x86 := x86.o x86_old_entry.o x86_old_syscall.o
ehprof-arch-arm64 := arm64.o generic_kernel_stack.o
ehprof-arch-arm := arm.o generic_kernel_stack.o

ifeq ($(ehprof-arch-$(SRCARCH)),)
$(error ehprof runs on x86-64, arm64 and 32-bit ARM, not on $(SRCARCH))
endif
ehprof-y += $(addprefix arch/,$(ehprof-arch-$(SRCARCH)))
