# SPDX-License-Identifier: GPL-2.0-or-later
# ehprof and kmod-ehprof for OpenWrt, from the source tree that this file lies in.

include $(TOPDIR)/rules.mk
include $(INCLUDE_DIR)/kernel.mk

EHPROF_TREE := $(realpath $(CURDIR)/../../../..)
EHPROF_CPUS := @(x86_64||i386||aarch64||arm||mips||mipsel||riscv64)

PKG_NAME := ehprof
PKG_VERSION := $(shell cat $(EHPROF_TREE)/VERSION)
PKG_RELEASE := 1
PKG_LICENSE := GPL-2.0-or-later
PKG_LICENSE_FILES := LICENSE
PKG_BUILD_DEPENDS := protobuf-c/host
PKG_BUILD_PARALLEL := 1

include $(INCLUDE_DIR)/package.mk

define Package/ehprof
  SECTION:=devel
  CATEGORY:=Development
  TITLE:=Continuous profiler without eBPF
  DEPENDS:=$(EHPROF_CPUS) +kmod-ehprof +jansson +libelf +libprotobuf-c +zlib
endef

define Package/ehprof/conffiles
/etc/ehprof/ehprof.conf
endef

define KernelPackage/ehprof
  SUBMENU:=Other modules
  TITLE:=Kernel module of the ehprof profiler
  DEPENDS:=$(EHPROF_CPUS)
  FILES:=$(PKG_BUILD_DIR)/kmod/ehprof.ko
  AUTOLOAD:=$(call AutoProbe,ehprof)
endef

EHPROF_MAKE = $(MAKE) $(PKG_JOBS) -C $(PKG_BUILD_DIR) MINIMAL=1 PREFIX=/usr \
	CC="$(TARGET_CC)" CFLAGS="$(TARGET_CFLAGS)" \
	CPPFLAGS="$(TARGET_CPPFLAGS)" LDFLAGS="$(TARGET_LDFLAGS)"

define Build/Prepare
	mkdir -p $(PKG_BUILD_DIR)
	$(CP) $(addprefix $(EHPROF_TREE)/,LICENSE Makefile VERSION include kmod mk preload user) \
		$(PKG_BUILD_DIR)/
	mkdir -p $(PKG_BUILD_DIR)/scripts/package
	$(CP) $(EHPROF_TREE)/scripts/package/service $(PKG_BUILD_DIR)/scripts/package/
endef

define Build/Compile
	+$(EHPROF_MAKE) DESTDIR=$(PKG_INSTALL_DIR) install-reader install-config
	+$(KERNEL_MAKE) $(PKG_JOBS) M=$(PKG_BUILD_DIR)/kmod modules
endef

define Package/ehprof/install
	$(INSTALL_DIR) $(1)/etc/init.d
	$(CP) $(PKG_INSTALL_DIR)/. $(1)/
	$(INSTALL_BIN) ./files/ehprof.init $(1)/etc/init.d/ehprof
endef

$(eval $(call BuildPackage,ehprof))
$(eval $(call KernelPackage,ehprof))
