# SPDX-License-Identifier: GPL-2.0-or-later
# The reader's libraries, and the flags that leave the optional ones out.

FEATURES := DWARF DEMANGLE LZMA ZSTD CURL HTTPD DEBUGINFOD CAPSTONE NCURSES
$(foreach f,$(FEATURES),$(eval WITH_$(f) ?= $(if $(filter 1,$(MINIMAL)),0,1)))
ENABLED := $(foreach f,$(FEATURES),$(if $(filter 1,$(WITH_$(f))),$(f)))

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
HEADER_CAPSTONE := capstone/capstone.h
LIBS_CAPSTONE := -lcapstone
HEADER_NCURSES := curses.h
LIBS_NCURSES := -lncursesw -ltinfo

REQUIRED_HEADERS := gelf.h zlib.h protobuf-c/protobuf-c.h ini.h jansson.h
REQUIRED_LIBS := -lelf -lprotobuf-c -linih -ljansson -lz -lm -ldl -pthread

FEATURE_FLAGS := $(foreach f,$(FEATURES),-DWITH_$(f)=$(WITH_$(f))) \
	$(if $(filter 1,$(STATIC)),-DCAPSTONE_LINKED)
FEATURE_LIBS := $(foreach f,$(ENABLED),$(LIBS_$(f)))
