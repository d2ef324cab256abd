/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The NRV family of compression formats, which UPX uses by default. */
#ifndef EHPROF_ELF_NRV_H
#define EHPROF_ELF_NRV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum nrv_variant {
	NRV_2B,
	NRV_2D,
	NRV_2E,
};

/*
 * Returns whether @in gives exactly @out_size bytes. Its flag bits come in
 * little-endian words of @word_bytes: 1, 2 or 4.
 */
bool nrv_decompress(enum nrv_variant variant, unsigned int word_bytes,
		    const uint8_t *in, size_t in_size, uint8_t *out,
		    size_t out_size);

#endif
