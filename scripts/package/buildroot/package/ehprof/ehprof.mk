################################################################################
#
# ehprof
#
################################################################################

# SPDX-License-Identifier: GPL-2.0-or-later
EHPROF_SITE = $(abspath $(BR2_EXTERNAL_EHPROF_PATH)/../../..)
EHPROF_SITE_METHOD = local
EHPROF_OVERRIDE_SRCDIR_RSYNC_EXCLUSIONS = --exclude /build
EHPROF_LICENSE = GPL-2.0+
EHPROF_LICENSE_FILES = LICENSE
EHPROF_DEPENDENCIES = elfutils host-protobuf-c jansson protobuf-c zlib
EHPROF_MODULE_SUBDIRS = kmod

EHPROF_FEATURES = MINIMAL=1

ifeq ($(BR2_PACKAGE_LIBCURL),y)
EHPROF_DEPENDENCIES += libcurl
EHPROF_FEATURES += WITH_CURL=1
endif

ifeq ($(BR2_PACKAGE_LIBMICROHTTPD),y)
EHPROF_DEPENDENCIES += libmicrohttpd
EHPROF_FEATURES += WITH_HTTPD=1
endif

EHPROF_RUN_MAKE = $(TARGET_MAKE_ENV) $(MAKE) -C $(@D) $(TARGET_CONFIGURE_OPTS) \
	$(EHPROF_FEATURES) DESTDIR=$(TARGET_DIR) PREFIX=/usr

define EHPROF_BUILD_CMDS
	$(EHPROF_RUN_MAKE) user
endef

define EHPROF_INSTALL_TARGET_CMDS
	$(EHPROF_RUN_MAKE) install-reader install-config
endef

define EHPROF_INSTALL_INIT_SYSV
	$(EHPROF_RUN_MAKE) install-init
endef

define EHPROF_INSTALL_INIT_SYSTEMD
	$(EHPROF_RUN_MAKE) install-systemd
endef

define EHPROF_LINUX_CONFIG_FIXUPS
	$(call KCONFIG_ENABLE_OPT,CONFIG_HIGH_RES_TIMERS)
	$(call KCONFIG_ENABLE_OPT,CONFIG_PERF_EVENTS)
endef

$(eval $(kernel-module))
$(eval $(generic-package))
