# SPDX-License-Identifier: GPL-2.0-or-later
# Installs and removes ehprof, and makes its manual and its tarball.

PREFIX ?= /usr/local
# DKMS looks only in /usr/src. Any other prefix keeps everything to itself.
SYSTEM_PREFIX := $(filter /usr /usr/local,$(PREFIX:%/=%))
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
SYSCONFDIR ?= $(if $(SYSTEM_PREFIX),,$(PREFIX))/etc
SRCDIR ?= $(if $(SYSTEM_PREFIX),/usr,$(PREFIX))/src
UNITDIR ?= $(PREFIX)/lib/systemd/system
MODULESLOADDIR ?= $(PREFIX)/lib/modules-load.d
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions
FISHDIR ?= $(DATADIR)/fish/vendor_completions.d
AWK ?= awk

DKMS_TREE = $(SRCDIR)/ehprof-$(VERSION)
CONFIG_FILE = $(SYSCONFDIR)/ehprof/ehprof.conf
INIT_SCRIPT = $(SYSCONFDIR)/init.d/S90ehprof

# The manual and the completions come from each command's --help. That is read
# from the source, since a cross-built reader cannot be run.
MANUAL := $(BUILD)/manual
HELP_SOURCES := $(shell grep -l '^static const char help\[\]' user/cmd/*.c)
COMMANDS := $(sort $(foreach file,$(basename $(notdir $(HELP_SOURCES))), \
	$(firstword $(subst _, ,$(file:cmd_%=%)))))
HELP_TEXTS := $(COMMANDS:%=$(MANUAL)/%.txt)
MAN_PAGES := $(MANUAL)/ehprof.1 $(COMMANDS:%=$(MANUAL)/ehprof-%.1)
COMPLETIONS := $(addprefix $(MANUAL)/completion.,bash zsh fish)
MANUAL_DATE = $(shell date -u +%F -d @$(SOURCE_DATE_EPOCH))
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || \
	date -r VERSION +%s)
from_help = $(AWK) -v version=$(VERSION) -v date=$(MANUAL_DATE) \
	-f man/parse.awk -f man/$(1).awk

.PHONY: manual
manual: $(MAN_PAGES) $(COMPLETIONS)

$(HELP_TEXTS): $(MANUAL)/%.txt: $(HELP_SOURCES:%.c=$(BUILD)/obj/%.o) man/extract.awk
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -E -P $(filter user/cmd/$*% user/cmd/cmd_$*%,$(HELP_SOURCES)) | \
		$(AWK) -f man/extract.awk >$@

$(MANUAL)/ehprof-%.1: $(MANUAL)/%.txt man/parse.awk man/page.awk
	$(Q)$(call from_help,page) $< >$@

$(MANUAL)/ehprof.1: man/ehprof.1.in $(HELP_TEXTS) man/parse.awk man/index.awk
	$(Q)$(call from_help,index) template=$< $(HELP_TEXTS) >$@

$(COMPLETIONS): $(MANUAL)/completion.%: $(HELP_TEXTS) man/parse.awk man/%.awk
	$(Q)$(call from_help,$*) $(HELP_TEXTS) >$@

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
		case $$file in *.sh) mode=755 ;; *) mode=644 ;; esac; \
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
