# SPDX-License-Identifier: GPL-2.0-or-later
# SELF_CONTAINED=1 links a reader with every feature that loads no library, from
# the static libraries of Debian 12. The packages hold it.

ifeq ($(SELF_CONTAINED),1)
override STATIC := 1
EXTRA_SOURCES := $(wildcard scripts/package/self_contained/*.c)
# glibc has no static PIE for 32-bit ARM.
STATIC_FLAG = $(if $(filter /%,$(shell $(CC) -print-file-name=rcrt1.o)),\
	-static-pie,-static)

# The C files define __wrap_NAME for each of these.
WRAPPED := dlopen dlsym __libc_dlopen_mode getpwnam_r setlocale curl_easy_init
EXTRA_LINK_FLAGS := $(WRAPPED:%=-Wl,--wrap=%) -Wl,-z,relro,-z,now

LIBS_CURL += -lnghttp2 -lssl -lcrypto -lbrotlidec -lbrotlicommon -lzstd
HEADER_ZSTD := zstd.h
LIBS_ZSTD := -lzstd
REQUIRED_LIBS += -lzstd
REQUIRED_HEADERS += $(if $(filter 1,$(WITH_CURL)),\
	openssl/ssl.h nghttp2/nghttp2.h brotli/decode.h) zstd.h
# Since 2.34, glibc reads /etc/passwd and asks DNS without loading a module.
HEADER_GLIBC := features.h
NEEDS_GLIBC := __GLIBC_PREREQ(2, 34)
OLDEST_GLIBC := glibc 2.34
WAY_OUT_GLIBC := build with SELF_CONTAINED=0
VERSIONED += GLIBC

# Debian builds libcurl for protocols, and libmicrohttpd for a TLS, that ehprof
# never asks for, and some of their libraries have no static build. The functions
# of those libraries become left_out_abort(), but for the few that are called at
# start and exit, which become left_out_zero().
LEFT_OUT := gss_|GSS_|ldap_|ber_|RTMP_|libssh2_|ssh_|sftp_|psl_|idn2_|gnutls_|ngtcp2_|nghttp3_
HARMLESS := libssh2_(init|exit)|ssh_(init|finalize)|gnutls_global_(de)?init|idn2_check_version
LEFT_OUT_SCRIPT := $(BUILD)/left_out.ld
EXTRA_LIBS := $(LEFT_OUT_SCRIPT)
static_library = $(shell $(CC) -print-file-name=lib$(1).a)

$(BUILD)/link-flags: | $(LEFT_OUT_SCRIPT)
$(LEFT_OUT_SCRIPT): mk/self_contained.mk
	@mkdir -p $(@D)
	$(Q)$(CROSS_COMPILE)nm -u $(call static_library,curl) \
		$(call static_library,microhttpd) 2>/dev/null | sed -nE \
		-e 's/^ *U ($(HARMLESS))$$/PROVIDE(\1 = left_out_zero);/p' \
		-e 's/^ *U (($(LEFT_OUT)).*)/PROVIDE(\1 = left_out_abort);/p' | \
		sort -u >$@

# The version and the licence of each library in the reader.
LINKED_NAMES = c $(patsubst -l%,%,$(filter-out -lm -ldl,$(filter -l%,$(LIBS))))
.PHONY: install-notices
install-notices:
	$(Q)install -d "$(DESTDIR)$(DATADIR)/doc/ehprof"
	$(Q)set -e; packages=$$(dpkg-query -S $$(realpath -s $(foreach \
		name,$(LINKED_NAMES),$(call static_library,$(name))) | \
		sed 's|^/lib/|/usr/lib/|')); \
	for package in $$(echo "$$packages" | sed 's/: .*//' | sort -u); do \
		dpkg-query -W -f '\n== $${source:Package} $${source:Version}\n\n' \
			$$package; \
		cat /usr/share/doc/$${package%:*}/copyright; \
	done >"$(DESTDIR)$(DATADIR)/doc/ehprof/libraries"
endif
