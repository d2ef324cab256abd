/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A Perl that was built on an old glibc asks for this, which is now part of locale.h. */
#include <locale.h>
