// SPDX-License-Identifier: GPL-2.0-or-later
/* Fits Debian's libcurl to any distribution, and to what is linked with it. */
#include "util/memory.h"

#if WITH_CURL
#include <curl/curl.h>
#include <unistd.h>

static const char *const bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt", /* Debian, Ubuntu */
	"/etc/pki/tls/certs/ca-bundle.crt", /* RHEL, Amazon Linux */
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
	"/etc/ssl/ca-bundle.pem", /* SUSE */
};

/* With none, libcurl's own choice stays, and its error names that file. */
static void trust_system_bundle(CURL *curl)
{
	for (size_t i = 0; i < ARRAY_SIZE(bundles); i++) {
		if (access(bundles[i], R_OK))
			continue;
		curl_easy_setopt(curl, CURLOPT_CAINFO, bundles[i]);
		curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, bundles[i]);
		return;
	}
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*): the names are ld's. */
__typeof__(curl_easy_init) __wrap_curl_easy_init, __real_curl_easy_init;

CURL *__wrap_curl_easy_init(void)
{
	CURL *curl = __real_curl_easy_init();

	if (!curl)
		return NULL;
	trust_system_bundle(curl);
	/* No server or proxy may steer libcurl into a library that is left out. */
#if LIBCURL_VERSION_NUM >= 0x075500
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https,file");
#else
	curl_easy_setopt(curl, CURLOPT_PROTOCOLS,
			 CURLPROTO_HTTP | CURLPROTO_HTTPS | CURLPROTO_FILE);
#endif
	curl_easy_setopt(curl, CURLOPT_SOCKS5_AUTH, CURLAUTH_BASIC);
	return curl;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-*) */
#endif
