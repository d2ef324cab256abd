# SPDX-License-Identifier: GPL-2.0-or-later
# Builds the module in a copy of its sources, so that builds for several
# kernels can stand side by side.

KDIR ?= /lib/modules/$(shell uname -r)/build
MODULE_SOURCES := VERSION $(shell find include kmod -type f \
	\( -name '*.[ch]' -o -name '*.sh' -o -name '*.mk' -o -name Kbuild \
	-o -name Makefile \) ! -name '*.mod.c' ! -path '*/generated/*')
MODULE_COPIES := $(addprefix $(BUILD)/,$(MODULE_SOURCES))
# Kbuild compiles whatever it finds, so the copy of a deleted source must go.
STALE_COPIES = $(filter-out $(MODULE_COPIES) %.mod.c,\
	$(wildcard $(addprefix $(BUILD)/kmod/,*.c */*.c)))

.PHONY: module check-kdir
module: check-kdir $(MODULE_COPIES)
	@rm -f $(STALE_COPIES)
	$(Q)$(MAKE) -C $(KDIR) M=$(abspath $(BUILD))/kmod modules

check-kdir:
	@test -f $(KDIR)/Makefile || { \
		echo "no kernel headers in $(KDIR): install" \
			"linux-headers-$$(uname -r) (kernel-devel on RHEL), set KDIR," \
			"or build the reader alone with 'make user'" >&2; exit 1; }

$(MODULE_COPIES): $(BUILD)/%: %
	@mkdir -p $(@D)
	@cp $< $@
