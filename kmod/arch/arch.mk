# SPDX-License-Identifier: GPL-2.0-or-later
# Included by Kbuild: adds this architecture's objects to ehprof-y.

ehprof-arch-x86 := x86.o $(if $(CONFIG_X86_64),x86_old_entry.o x86_old_syscall.o)
ehprof-arch-arm64 := arm64.o generic_kernel_stack.o
ehprof-arch-arm := arm.o generic_kernel_stack.o
ehprof-arch-mips := mips.o
ehprof-arch-riscv := riscv.o

# The options that the module would go wrong with, and what each one means.
ehprof-refused-arm := CPU_BIG_ENDIAN
ehprof-refused-arm64 := CPU_BIG_ENDIAN
ehprof-refused-mips := 64BIT CPU_MICROMIPS CPU_MIPSR6 EVA
ehprof-refused-riscv := 32BIT
ehprof-means-CPU_BIG_ENDIAN := big-endian ARM
ehprof-means-64BIT := MIPS64
ehprof-means-CPU_MICROMIPS := a microMIPS kernel
ehprof-means-CPU_MIPSR6 := MIPS release 6
ehprof-means-EVA := MIPS with enhanced virtual addressing
ehprof-means-32BIT := 32-bit RISC-V

ifeq ($(ehprof-arch-$(SRCARCH)),)
$(error ehprof runs on x86, ARM, arm64, MIPS32 and riscv64, not on $(SRCARCH))
endif
$(foreach option,$(ehprof-refused-$(SRCARCH)),$(if $(CONFIG_$(option)),\
	$(error ehprof does not run on $(ehprof-means-$(option)), \
		and this kernel has CONFIG_$(option))))
ehprof-y += $(addprefix arch/,$(ehprof-arch-$(SRCARCH)))
