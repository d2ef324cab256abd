# SPDX-License-Identifier: GPL-2.0-or-later
# Builds libehprof-heap.so, which programs preload for `-e heap`.

HEAP_LIBRARY := $(BUILD)/libehprof-heap.so
HEAP_SOURCES := $(sort $(wildcard preload/*.c))
HEAP_MACROS = $(shell $(CC) $(CPPFLAGS) $(CFLAGS) -dM -E -include limits.h - </dev/null)
heap_has = $(filter $(1),$(HEAP_MACROS))
heap_accepts = $(shell $(CC) $(1) -E - </dev/null >/dev/null 2>&1 && echo $(1))

# These follow CFLAGS, and so overrule them. Other models of thread-local storage
# can call malloc(). Thumb-1 and MIPS16 have no atomic operations, and on arm64
# those of libgcc are larger.
HEAP_CODE_FLAGS = -Os -fPIC -fvisibility=hidden -fno-lto -fno-builtin \
	-fno-stack-protector -fno-strict-aliasing -fno-function-sections \
	-ftls-model=initial-exec -funwind-tables -fasynchronous-unwind-tables \
	$(if $(call heap_has,__mips__),-mno-mips16 -mabicalls -mshared -Xassembler -mno-pdr) \
	$(if $(call heap_has,__aarch64__),$(call heap_accepts,-mno-outline-atomics)) \
	$(if $(call heap_has,__arm__),$(if $(call heap_has,__thumb2__),,-marm))
HEAP_COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -Iinclude \
	$(filter-out -Wmissing-prototypes,$(WARNINGS)) $(CPPFLAGS) $(CFLAGS) \
	$(HEAP_CODE_FLAGS)
# On MIPS the tables would add a fifth to the file. Little code there has any, and
# the reader derives them. Only new_hooks.c must have them, for exceptions.
HEAP_UNIT_FLAGS = -DONE_UNIT \
	$(addprefix -include ,$(filter-out %/new_hooks.c,$(HEAP_SOURCES))) \
	$(if $(call heap_has,__mips__),-fno-unwind-tables -fno-asynchronous-unwind-tables)

# Before glibc 2.34, these two hold functions that the library calls. Empty
# stand-ins give it their names, and no symbol versions that an older system lacks.
HEAP_STUBS = $(if $(call heap_has,__GLIBC__),$(if $(call heap_has,__UCLIBC__),\
	-ldl -lpthread,$(addprefix $(BUILD)/stubs/,libdl.so.2 libpthread.so.0)))

# Code on pages of its own would add a quarter to the file. Old linkers never do that.
HEAP_LAYOUT = $(if $(findstring noseparate-code,\
	$(shell $(CC) $(LDFLAGS) -Wl,--help 2>/dev/null)),-z noseparate-code)
# Elsewhere, protecting the relocations pads the file by up to a page of 64 KiB.
# Without that, the data need not start on a page of the file either.
HEAP_LAYOUT += $(if $(call heap_has,__x86_64__),-z relro,-z norelro -z common-page-size=16)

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
	$(Q)$(HEAP_COMPILE) $(HEAP_UNIT_FLAGS) -c -x c /dev/null -o $(BUILD)/heap-unit.o
	$(Q)$(HEAP_COMPILE) $(filter-out -static -static-pie -pie,$(LDFLAGS)) \
		-shared -nostdlib -Wl,-soname,$(@F),-z,now,-z,nodelete \
		-Wl,-z,noexecstack,--eh-frame-hdr,--hash-style=sysv,--no-as-needed \
		$(HEAP_LAYOUT) \
		-o $@ $(BUILD)/heap-unit.o preload/new_hooks.c $(HEAP_STUBS) -lgcc
