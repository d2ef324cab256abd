# SPDX-License-Identifier: GPL-2.0-or-later
# Builds libehprof-heap.so, which programs preload for `-e heap`.

HEAP_LIBRARY := $(BUILD)/libehprof-heap.so
HEAP_SOURCES := $(sort $(wildcard preload/*.c))
HEAP_MACROS = $(shell $(CC) $(CPPFLAGS) $(CFLAGS) -dM -E -include limits.h - </dev/null)
heap_has = $(filter $(1),$(HEAP_MACROS))

# These follow CFLAGS, and so overrule them. The reader unwinds through the
# library's frames, as do exceptions. Thumb-1 and MIPS16 have no atomic operations.
HEAP_CODE_FLAGS = -Os -fPIC -fvisibility=hidden -fno-lto -fno-builtin \
	-fno-stack-protector -fno-strict-aliasing -fno-function-sections \
	-funwind-tables -fasynchronous-unwind-tables \
	$(if $(call heap_has,__mips__),-mno-mips16 -mabicalls -mshared -Xassembler -mno-pdr) \
	$(if $(call heap_has,__arm__),$(if $(call heap_has,__thumb2__),,-marm))
HEAP_COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -Iinclude \
	$(filter-out -Wmissing-prototypes,$(WARNINGS)) $(CPPFLAGS) $(CFLAGS) \
	$(HEAP_CODE_FLAGS)

# Before glibc 2.34, these two hold functions that the library calls. Empty
# stand-ins give it their names, and no symbol versions that an older system lacks.
HEAP_STUBS = $(if $(call heap_has,__GLIBC__),$(if $(call heap_has,__UCLIBC__),\
	-ldl -lpthread,$(addprefix $(BUILD)/stubs/,libdl.so.2 libpthread.so.0)))

# Code on pages of its own would add a quarter to the file. Old linkers never do that.
HEAP_LAYOUT = $(if $(findstring noseparate-code,\
	$(shell $(CC) $(LDFLAGS) -Wl,--help 2>/dev/null)),-z noseparate-code)
# Elsewhere, protecting the relocations pads the file by up to a page of 64 KiB.
HEAP_LAYOUT += -z $(if $(call heap_has,__x86_64__),relro,norelro)

user: $(HEAP_LIBRARY)

$(BUILD)/heap-flags: FORCE
	@$(call unchanged,$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)) || \
		{ $(call remember,$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)); }

# Binding at the start keeps the loader's large frames off small stacks.
$(HEAP_LIBRARY): $(HEAP_SOURCES) $(wildcard preload/*.h) mk/preload.mk \
		include/ehprof/heap_region.h $(BUILD)/heap-flags
	$(call say,LD,$@)
	@mkdir -p $(BUILD)/stubs
	$(Q)set -e; for stub in $(filter-out -l%,$(HEAP_STUBS)); do \
		$(CC) $(CFLAGS) -w -fPIC -shared -nostdlib -x c /dev/null \
			-Wl,-soname,$${stub##*/} -o $$stub; done
	$(Q)$(HEAP_COMPILE) $(filter-out -static -static-pie -pie,$(LDFLAGS)) \
		-shared -nostdlib -Wl,-soname,$(@F),-z,now,-z,nodelete \
		-Wl,-z,noexecstack,--eh-frame-hdr,--hash-style=sysv,--no-as-needed \
		$(HEAP_LAYOUT) \
		-o $@ $(HEAP_SOURCES) $(HEAP_STUBS) -lgcc
