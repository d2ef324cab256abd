# SPDX-License-Identifier: GPL-2.0-or-later
# Builds the unit tests, the fuzzers and the programs that tests drive.
#
#   tests/unit/test_NAME.c  $(BUILD)/unit/test_NAME   cmocka, ASan and UBSan
#   tests/fuzz/fuzz_NAME.c  $(BUILD)/fuzz/fuzz_NAME   libFuzzer, ASan and UBSan
#   tests/tools/NAME.c      $(BUILD)/tools/NAME       built like the reader
#
# Each links the reader's code and tests/support/*.c from an archive, and
# LIBS_NAME if that is set.

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all \
	-fno-omit-frame-pointer
FUZZ_CC ?= clang
SUPPORT_SOURCES := $(wildcard tests/support/*.c)
LIBRARY_SOURCES := $(filter-out user/main.c,$(ALL_SOURCES)) $(SUPPORT_SOURCES)
programs = $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/$(1)*.c))
UNIT_TESTS := $(call programs,unit/test_)
FUZZERS := $(call programs,fuzz/fuzz_)
TOOLS := $(call programs,tools/)

LIBS_test_v8 := -Wl,--wrap=remote_memory_read

# Only the tests may include the unwinder's private headers.
TEST_FLAGS := -Itests -Ikmod
$(BUILD)/obj/tests/%.o: private BASE_FLAGS += $(TEST_FLAGS)
UNIT_COMPILE = $(CC) $(BASE_FLAGS) $(TEST_FLAGS) $(WARNINGS) $(CPPFLAGS) $(SANITIZE)
FUZZ_COMPILE = $(FUZZ_CC) $(BASE_FLAGS) $(TEST_FLAGS) $(CPPFLAGS) $(SANITIZE) \
	-fsanitize=fuzzer-no-link $(FUZZ_CFLAGS)

# $(1): the programs' folder; $(2): their objects' folder; $(3): a compiler
# command; $(4): more to link with.
define program_rules
ifneq ($(2),obj)
$(BUILD)/$(2)/%.o: %.c $(BUILD)/compile-flags | $(PROTO_SOURCES)
	$$(call say,CC,$$< ($(1)))
	@mkdir -p $$(@D)
	$(Q)$$($(3)) -MD -MP -c -o $$@ $$<
endif

$(BUILD)/$(2)/reader.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/$(2)/%.o) \
		$(BUILD)/link-flags
	@rm -f $$@
	$(Q)$(CROSS_COMPILE)ar qcsT $$@ $$(filter %.o,$$^)

$(BUILD)/$(1)/%: $(BUILD)/$(2)/tests/$(1)/%.o $(BUILD)/$(2)/reader.a
	$$(call say,LD,$$@)
	@mkdir -p $$(@D)
	$(Q)$$($(3)) -o $$@ $$^ $(4) $$(LIBS_$$*) $$(LIBS)

-include $(shell find $(BUILD)/$(2) -name '*.d' 2>/dev/null)
.PRECIOUS: $(BUILD)/$(2)/%.o
endef

$(eval $(call program_rules,unit,obj-unit,UNIT_COMPILE,$(LDFLAGS) -lcmocka))
$(eval $(call program_rules,fuzz,obj-fuzz,FUZZ_COMPILE,-fsanitize=fuzzer))
$(eval $(call program_rules,tools,obj,COMPILE,$$(LINK_FLAGS)))

.PHONY: unit fuzz tools
fuzz: $(FUZZERS)
tools: $(TOOLS)

unit: $(UNIT_TESTS)
	@status=0; for test in $^; do $$test || status=1; done; exit $$status
