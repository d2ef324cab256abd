# SPDX-License-Identifier: GPL-2.0-or-later
# Installs and removes ehprof, and makes its manual and its tarball.

PREFIX ?= /usr/local
# DKMS looks only in /usr/src. Any other prefix keeps everything to itself.
SYSTEM_PREFIX := $(filter /usr /usr/local,$(PREFIX:%/=%))
BINDIR ?= $(PREFIX)/bin
# The reader looks here, by way of its own folder.
HEAPDIR = $(dir $(BINDIR:%/=%))lib/ehprof
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
SYSCONFDIR ?= $(if $(SYSTEM_PREFIX),,$(PREFIX))/etc
SRCDIR ?= $(if $(SYSTEM_PREFIX),/usr,$(PREFIX))/src
UNITDIR ?= $(PREFIX)/lib/systemd/system
MODULESLOADDIR ?= $(PREFIX)/lib/modules-load.d
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
FISHDIR ?= $(DATADIR)/fish/vendor_completions.d
CC_FOR_BUILD ?= cc

DKMS_TREE = $(SRCDIR)/ehprof-$(VERSION)
CONFIG_FILE = $(SYSCONFDIR)/ehprof/ehprof.conf
INIT_SCRIPT = $(SYSCONFDIR)/init.d/S90ehprof

# The man pages and the completions come from the tables of options, by a program
# for the machine that builds, since a cross-built reader cannot be run.
MANUAL := $(BUILD)/manual
OPTION_TABLES := $(shell find user -name '*_options.def')
COMMANDS := $(sort $(patsubst user/cmd/cmd_%.c,%,$(wildcard user/cmd/cmd_*.c)))
MAN_PAGES := $(MANUAL)/ehprof.1 $(COMMANDS:%=$(MANUAL)/ehprof-%.1)
COMPLETIONS := $(addprefix $(MANUAL)/completion.,bash zsh fish)
MANUAL_DATE = $(shell date -u +%F -d @$(SOURCE_DATE_EPOCH))
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || \
	date -r VERSION +%s)

.PHONY: manual
manual: $(MAN_PAGES) $(COMPLETIONS)

$(MANUAL)/make_manual: man/make_manual.c $(OPTION_TABLES) user/util/options.h \
		user/service/config/default_paths.h VERSION
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC_FOR_BUILD) -std=gnu11 -DEHPROF_VERSION='"$(VERSION)"' $(WARNINGS) \
		-Iuser -o $@ $<

$(MANUAL)/ehprof-%.1: $(MANUAL)/make_manual
	$(Q)$< $* $(MANUAL_DATE) >$@

$(MANUAL)/ehprof.1: $(MANUAL)/make_manual man/ehprof.1.in
	$(Q)$< index $(MANUAL_DATE) <man/ehprof.1.in >$@

$(MANUAL)/completion.%: $(MANUAL)/make_manual
	$(Q)$< $* $(MANUAL_DATE) >$@

# $(1): a mode; $(2): a file; $(3): where it goes.
put = install -D -m $(1) $(2) "$(DESTDIR)$(3)"
# Likewise for a file that names the version or the installed paths.
fill = sed -e 's|@VERSION@|$(VERSION)|' -e 's|/usr/bin/ehprof|$(BINDIR)/ehprof|g' \
	-e 's|/etc/ehprof|$(SYSCONFDIR)/ehprof|g' $(1)
put_filled = $(call fill,$(2)) >$(BUILD)/$(notdir $(2)).filled && \
	$(call put,$(1),$(BUILD)/$(notdir $(2)).filled,$(3)) && \
	rm $(BUILD)/$(notdir $(2)).filled

INSTALL_PARTS := $(addprefix install-,reader config systemd dkms manual)
.PHONY: install $(INSTALL_PARTS) install-init install-module uninstall dist
install: $(INSTALL_PARTS)
ifeq ($(DESTDIR),)
	@echo "Installed in $(PREFIX). To build and load the module:"
	@echo "  sudo dkms install $(if $(SYSTEM_PREFIX),ehprof/$(VERSION),$(DKMS_TREE))"
	@echo "  sudo modprobe ehprof"
	@echo "  sudo $(BINDIR)/ehprof check"
endif

install-reader: user
	$(Q)$(call put,755,$(BUILD)/ehprof,$(BINDIR)/ehprof)
	$(Q)$(call put,644,$(HEAP_LIBRARY),$(HEAPDIR)/libehprof-heap.so)

# A configuration that is there already stays.
install-config:
	@mkdir -p $(BUILD)
	$(Q)test -e "$(DESTDIR)$(CONFIG_FILE)" || \
		{ $(call put_filled,644,scripts/package/service/ehprof.conf,$(CONFIG_FILE)); }

install-systemd:
	@mkdir -p $(BUILD)
	$(Q)$(call put_filled,644,scripts/package/service/ehprof.service,$(UNITDIR)/ehprof.service)
	$(Q)$(call put,644,dkms/modules-load.conf,$(MODULESLOADDIR)/ehprof.conf)

install-init:
	@mkdir -p $(BUILD)
	$(Q)$(call put_filled,755,scripts/package/service/ehprof.init,$(INIT_SCRIPT))

# The tree is replaced whole, since a stale probe would still be compiled.
install-dkms:
	@mkdir -p $(BUILD)
	$(Q)rm -rf "$(DESTDIR)$(DKMS_TREE)"
	$(Q)set -e; for file in $(MODULE_SOURCES); do \
		case $$file in */probe.sh) mode=755 ;; *) mode=644 ;; esac; \
		$(call put,$$mode,$$file,$(DKMS_TREE)/$$file); done
	$(Q)$(call put,644,dkms/Kbuild,$(DKMS_TREE)/Kbuild)
	$(Q)$(call put_filled,644,dkms/dkms.conf,$(DKMS_TREE)/dkms.conf)

install-manual: manual
	$(Q)install -d "$(DESTDIR)$(MANDIR)/man1"
	$(Q)install -m 644 $(MAN_PAGES) "$(DESTDIR)$(MANDIR)/man1"
	$(Q)$(call put,644,$(MANUAL)/completion.bash,$(BASHDIR)/ehprof)
	$(Q)$(call put,644,$(MANUAL)/completion.zsh,$(ZSHDIR)/_ehprof)
	$(Q)$(call put,644,$(MANUAL)/completion.fish,$(FISHDIR)/ehprof.fish)

# The module for KDIR's kernel alone, in place of install-dkms.
KERNEL_RELEASE = $(shell cut -d'"' -f2 $(KDIR)/include/generated/utsrelease.h)
install-module: module
	$(Q)$(call put,644,$(BUILD)/kmod/ehprof.ko,/lib/modules/$(KERNEL_RELEASE)/extra/ehprof.ko)
	$(Q)$(if $(DESTDIR),,depmod $(KERNEL_RELEASE))

# An edited configuration stays, and so do the profiles in /var/lib/ehprof.
uninstall:
ifeq ($(DESTDIR),)
	$(Q)if [ "$$(readlink /var/lib/dkms/ehprof/$(VERSION)/source)" = \
		"$(DKMS_TREE)" ]; then dkms remove ehprof/$(VERSION) --all; fi
endif
	$(Q)rm -rf "$(DESTDIR)$(DKMS_TREE)"
	$(Q)rm -f "$(DESTDIR)$(BINDIR)/ehprof" "$(DESTDIR)$(INIT_SCRIPT)" \
		"$(DESTDIR)$(UNITDIR)/ehprof.service" \
		"$(DESTDIR)$(MODULESLOADDIR)/ehprof.conf" \
		"$(DESTDIR)$(BASHDIR)/ehprof" "$(DESTDIR)$(ZSHDIR)/_ehprof" \
		"$(DESTDIR)$(FISHDIR)/ehprof.fish" \
		$(foreach page,$(notdir $(MAN_PAGES)),"$(DESTDIR)$(MANDIR)/man1/$(page)")
	$(Q)rm -f "$(DESTDIR)$(HEAPDIR)/libehprof-heap.so"
	$(Q)rmdir "$(DESTDIR)$(HEAPDIR)" 2>/dev/null || true
	$(Q)config="$(DESTDIR)$(CONFIG_FILE)"; \
	if $(call fill,scripts/package/service/ehprof.conf) | cmp -s - "$$config"; then \
		rm "$$config" && { rmdir "$${config%/*}" 2>/dev/null || true; }; \
	elif [ -e "$$config" ]; then echo "kept $$config, which was edited"; fi

# In a checkout, what git tracks or would; in an unpacked tarball, its manifest.
TARBALL := $(BUILD)/ehprof-$(VERSION).tar.gz
dist:
	@mkdir -p $(BUILD)
	$(Q)if [ -e .git ]; then git ls-files --cached --others --exclude-standard \
		--exclude='/$(BUILD)' | LC_ALL=C sort -u | while IFS= read -r file; do \
		[ ! -e "$$file" ] || echo "$$file"; done; \
	else cat MANIFEST; fi >$(BUILD)/MANIFEST
	$(Q)tar --create --file=$(TARBALL:.gz=) --format=gnu --owner=0 --group=0 \
		--numeric-owner --mode=go=u,go-w --mtime=@$(SOURCE_DATE_EPOCH) \
		--transform='s|^|ehprof-$(VERSION)/|S' \
		--files-from=$(BUILD)/MANIFEST -C $(BUILD) MANIFEST
	$(Q)gzip -9nf $(TARBALL:.gz=)
	@echo $(TARBALL)
