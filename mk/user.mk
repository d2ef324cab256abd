# SPDX-License-Identifier: GPL-2.0-or-later
# Builds the reader.

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
PROTOC ?= protoc-c
CFLAGS ?= $(if $(filter 1,$(MINIMAL)),-Os,-O2) -g
Q := $(if $(filter 1,$(V)),,@)
say = $(if $(Q),$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,@echo "  $(1) $(2)"))

GEN := $(BUILD)/gen
PROTOS := $(sort $(shell find user -name '*.proto'))
PROTO_SOURCES := $(patsubst %.proto,$(GEN)/%.pb-c.c,$(notdir $(PROTOS)))
SOURCES := $(sort $(shell find user -name '*.c') $(wildcard kmod/unwind/*.c)) \
	$(EXTRA_SOURCES)
PAGE_DIR := user/formats/assets
PAGE_SOURCE := $(GEN)/flame_page.c
ALL_SOURCES := $(SOURCES) $(PROTO_SOURCES) $(PAGE_SOURCE)
OBJECTS := $(ALL_SOURCES:%.c=$(BUILD)/obj/%.o)

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wmissing-prototypes \
	-Wno-unused-parameter -Wno-missing-field-initializers \
	-Wno-format-nonliteral $(if $(filter 1,$(WERROR)),-Werror)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	-DEHPROF_VERSION='"$(VERSION)"' $(FEATURE_FLAGS) \
	-Iuser -Iinclude -isystem $(GEN)
COMPILE = $(CC) $(BASE_FLAGS) $(WARNINGS) -pthread -ffunction-sections \
	-fdata-sections $(CPPFLAGS) $(CFLAGS)
STATIC_FLAG ?= -static
LINK_FLAGS = -Wl,--gc-sections -Wl,--as-needed $(EXTRA_LINK_FLAGS) \
	$(if $(filter 1,$(STATIC)),$(STATIC_FLAG)) $(LDFLAGS)
LIBS = $(FEATURE_LIBS) $(REQUIRED_LIBS) $(EXTRA_LIBS) $(LDLIBS)

.PHONY: user generated print-tidy-flags
user: $(BUILD)/ehprof
generated: $(PROTO_SOURCES)

print-tidy-flags: generated
	@echo $(subst ",\",$(BASE_FLAGS)) $(TEST_FLAGS)

$(BUILD)/ehprof: $(OBJECTS) $(BUILD)/link-flags
	$(call say,LD,$@)
	$(Q)$(CC) $(CFLAGS) $(LINK_FLAGS) -o $@ $(OBJECTS) $(LIBS)

# The self-test unwinds its own frames, whatever CFLAGS leave out.
FLAGS_known_stack := -g -fasynchronous-unwind-tables -fno-lto

$(BUILD)/obj/%.o: %.c $(BUILD)/compile-flags | $(PROTO_SOURCES)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) $(FLAGS_$(*F)) -MD -MP -c -o $@ $<

# $(1): a name in VERSIONED; $(2): what is too old.
too_old = { echo "$(2) is too old: ehprof needs $(OLDEST_$(1)) or later." \
	"Install that, or $(or $(WAY_OUT_$(1)),$(USE_PACKAGES))" >&2; exit 1; }

# protoc-c 1.2 takes the files, but its code leaves fields out of every profile.
vpath %.proto $(sort $(dir $(PROTOS)))
$(GEN)/%.pb-c.c: %.proto
	$(call say,PROTOC,$<)
	@command -v $(PROTOC) >/dev/null || { \
		echo "no $(PROTOC): run scripts/install-deps" >&2; exit 1; }
	@! $(PROTOC) --version 2>&1 | grep -Eq '^protobuf-c (0|1\.[0-2])\.' || \
		$(call too_old,PROTOBUF,$(PROTOC))
	@mkdir -p $(@D)
	$(Q)$(PROTOC) $(addprefix -I,$(sort $(dir $(PROTOS)))) --c_out=$(GEN) $<

# The flame graph's page is compressed, since the small reader holds it too.
$(PAGE_SOURCE): $(wildcard $(PAGE_DIR)/*)
	@mkdir -p $(@D)
	$(Q)awk -v dir=$(PAGE_DIR) -f $(PAGE_DIR)/join.awk $(PAGE_DIR)/page.html \
		>$(@:.c=.html)
	$(Q)gzip -9nf $(@:.c=.html)
	$(Q){ echo "const unsigned char flame_page[] = {"; \
		od -An -v -tx1 $(@:.c=.html.gz) | sed 's/ \(..\)/0x\1,/g'; echo "};"; \
		echo "const unsigned int flame_page_size = sizeof(flame_page);"; } >$@

has_header = printf '\043include <$(1)>\n' | \
	$(CC) $(CPPFLAGS) $(CFLAGS) -E -x c - >/dev/null 2>&1
# Succeeds if $(2) is true after the header $(1).
compiles = printf '\043include <%s>\ntypedef char holds[(%s) ? 1 : -1];\n' \
	'$(1)' '$(2)' | $(CC) -std=gnu11 -D_GNU_SOURCE $(CPPFLAGS) $(CFLAGS) -w \
	-fsyntax-only -x c - >/dev/null 2>&1
# A header that does not compile at all is left for the compiler to explain.
is_new_enough = { $(call compiles,$(HEADER_$(1)),$(NEEDS_$(1))) || \
	! $(call compiles,$(HEADER_$(1)),1); }
# Succeeds if the target already holds the text.
unchanged = [ "$$(cat $@ 2>/dev/null)" = '$(subst ','\'',$(1))' ]
remember = mkdir -p $(@D) && echo '$(subst ','\'',$(1))' >$@

# New flags rebuild everything, once the headers that they need are found
# and are new enough.
$(BUILD)/compile-flags: FORCE
	@$(call unchanged,$(COMPILE)) && exit; \
	$(call has_header,stdio.h) || { \
		echo "$(CC) does not work: run scripts/install-deps" >&2; exit 1; }; \
	$(foreach h,$(REQUIRED_HEADERS),$(call has_header,$(h)) || { \
		echo "no <$(h)>: run scripts/install-deps" >&2; exit 1; };) \
	$(foreach f,$(ENABLED),$(call has_header,$(HEADER_$(f))) || { \
		echo "no <$(HEADER_$(f))>: run scripts/install-deps," \
			"or build with WITH_$(f)=0" >&2; exit 1; };) \
	$(foreach v,$(VERSIONED),$(call is_new_enough,$(v)) || \
		$(call too_old,$(v),<$(HEADER_$(v))>);) \
	$(call remember,$(COMPILE))

$(BUILD)/link-flags: FORCE
	@$(call unchanged,$(LINK_FLAGS) $(LIBS) $(OBJECTS)) || \
		{ $(call remember,$(LINK_FLAGS) $(LIBS) $(OBJECTS)); }

.SECONDARY: $(PROTO_SOURCES) $(PAGE_SOURCE)
-include $(OBJECTS:.o=.d)
