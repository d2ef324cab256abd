# SPDX-License-Identifier: GPL-2.0-or-later
# Builds the reader and the module. `make help` lists the targets.

VERSION := $(shell cat VERSION)
BUILD ?= build

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

.PHONY: all help clean test bench FORCE
all: user module

include mk/features.mk mk/self_contained.mk mk/user.mk mk/preload.mk mk/module.mk
-include mk/install.mk mk/tests.mk

test:
	scripts/test

bench:
	scripts/bench

clean:
	rm -rf $(BUILD)

define HELP
Targets:
  all        the reader and the module (the default)
  user       the reader and its library, as $(BUILD)/ehprof and libehprof-heap.so
  module     the module, as $(BUILD)/kmod/ehprof.ko
  install    the reader, the DKMS sources, the service and the man pages
  uninstall  remove what install placed
  dist       a tarball that builds without git
  test       lint, unit tests and guest tests
  unit       the unit tests alone
  fuzz       build the fuzzers
  bench      the benchmarks, each beside its peer
  clean      remove $(BUILD)

Variables:
  KDIR=DIR              kernel headers or a built tree (the running kernel's)
  ARCH= CROSS_COMPILE=  cross-build both halves
  CC_FOR_BUILD=CC       this machine's compiler, for the man pages (cc)
  DESTDIR= PREFIX=      where to install
  BUILD=DIR             where to build
  STATIC=1              link the reader statically
  SELF_CONTAINED=1      likewise, with every feature, as the packages have it
  WITH_X=0              leave out one of: $(FEATURES)
  MINIMAL=1             leave out all of them, and optimize for size
  WITH_X=0, WITH_X=1    leave out or put in a runtime: $(RUNTIMES)
  WERROR=1              make warnings errors
  V=1                   show each command
endef
export HELP

help:
	@echo "$$HELP"
