# SPDX-License-Identifier: GPL-2.0-or-later
# The reader's libraries, and the flags that leave the optional ones out.

FEATURES := DWARF DEMANGLE LZMA ZSTD CURL HTTPD DEBUGINFOD NCURSES ANALYSIS PERF
$(foreach f,$(FEATURES),$(eval WITH_$(f) ?= $(if $(filter 1,$(MINIMAL)),0,1)))
ENABLED := $(foreach f,$(FEATURES),$(if $(filter 1,$(WITH_$(f))),$(f)))

# The runtimes whose functions can be read. The small reader has the first two.
RUNTIMES := LUA PYTHON RUBY PHP PERL HOTSPOT V8
WITH_LUA ?= 1
WITH_PYTHON ?= 1
$(foreach f,$(RUNTIMES),$(eval WITH_$(f) ?= $(if $(filter 1,$(MINIMAL)),0,1)))
# These have their frames walked by the reader.
WITH_WALKERS := $(if $(filter 1,$(WITH_HOTSPOT) $(WITH_V8)),1,0)

# What each needs: a header to look for, and what to link.
HEADER_DWARF := elfutils/libdw.h
LIBS_DWARF := -ldw
HEADER_DEMANGLE := libiberty/demangle.h
LIBS_DEMANGLE := -liberty
HEADER_LZMA := lzma.h
LIBS_LZMA := -llzma
# The reader loads libzstd on demand, and needs no header of it.
HEADER_ZSTD := dlfcn.h
LIBS_ZSTD :=
HEADER_CURL := curl/curl.h
LIBS_CURL := -lcurl
HEADER_HTTPD := microhttpd.h
LIBS_HTTPD := -lmicrohttpd
HEADER_DEBUGINFOD := elfutils/debuginfod.h
# The reader loads libdebuginfod on demand.
LIBS_DEBUGINFOD :=
HEADER_NCURSES := curses.h
LIBS_NCURSES := -lncursesw -ltinfo
# The parts of `ehprof report` that a board has no use for.
HEADER_ANALYSIS := regex.h
LIBS_ANALYSIS :=
# The backend that needs no module.
HEADER_PERF := sys/epoll.h
LIBS_PERF :=

REQUIRED_HEADERS := gelf.h zlib.h protobuf-c/protobuf-c.h jansson.h
REQUIRED_LIBS := -lelf -lprotobuf-c -ljansson -lz -lm -ldl -pthread

# The oldest version that serves, and a constant in C that is true from there on.
# A library with no version in its header is known by a function.
HEADER_PROTOBUF := protobuf-c/protobuf-c.h
OLDEST_PROTOBUF := protobuf-c 1.3.0
NEEDS_PROTOBUF := PROTOBUF_C_VERSION_NUMBER >= 1003000
HEADER_JANSSON := jansson.h
OLDEST_JANSSON := Jansson 2.1
NEEDS_JANSSON := JANSSON_VERSION_HEX >= 0x020100
OLDEST_DWARF := elfutils 0.171
NEEDS_DWARF := sizeof(&dwarf_get_units)
OLDEST_DEMANGLE := the libiberty of binutils 2.34
NEEDS_DEMANGLE := sizeof(&rust_demangle_callback)
OLDEST_LZMA := liblzma 5.0
NEEDS_LZMA := LZMA_VERSION_MAJOR >= 5
OLDEST_CURL := libcurl 7.28.0
NEEDS_CURL := LIBCURL_VERSION_NUM >= 0x071c00
OLDEST_HTTPD := libmicrohttpd 0.9.33
NEEDS_HTTPD := MHD_VERSION >= 0x00093300
OLDEST_DEBUGINFOD := the libdebuginfod of elfutils 0.178
NEEDS_DEBUGINFOD := sizeof(&debuginfod_set_progressfn)
OLDEST_NCURSES := ncurses 5.7
NEEDS_NCURSES := sizeof(&set_escdelay)
VERSIONED := PROTOBUF JANSSON $(foreach f,$(ENABLED),$(if $(NEEDS_$(f)),$(f)))
$(foreach f,$(FEATURES),$(eval WAY_OUT_$(f) := build with WITH_$(f)=0))
USE_PACKAGES := install the packages that scripts/package/build makes on Debian 12

FEATURE_FLAGS = $(foreach f,$(FEATURES) $(RUNTIMES) WALKERS,-DWITH_$(f)=$(WITH_$(f)))
FEATURE_LIBS = $(foreach f,$(ENABLED),$(LIBS_$(f)))
