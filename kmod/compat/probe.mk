# SPDX-License-Identifier: GPL-2.0-or-later
# Included by Kbuild after ehprof-y: probes the kernel before any object is built.

ehprof-features := compat/generated/features.h
ehprof-symvers := $(objtree)/Module.symvers

# Kbuild's set -e ignores a failure within &&, and would go on with the last answers.
quiet_cmd_ehprof_probe = PROBE   $@
      cmd_ehprof_probe = mkdir -p $(@D) && \
	$(CONFIG_SHELL) $(src)/compat/probe.sh $(SRCARCH) $(ehprof-symvers) \
	$(CC) -DMODULE $(filter-out -Wp$(comma)-M%,$(c_flags)) \
	>$@.tmp && mv $@.tmp $@ || exit 1

$(obj)/$(ehprof-features): $(src)/compat/probe.sh $(src)/compat/headers.h \
		$(wildcard $(ehprof-symvers)) $(src)/compat/probes.sh FORCE
	$(call if_changed,ehprof_probe)

$(addprefix $(obj)/,$(ehprof-y)): $(obj)/$(ehprof-features)

targets += $(ehprof-features)
ccflags-y += -I$(obj)
