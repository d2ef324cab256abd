// SPDX-License-Identifier: GPL-2.0-or-later
/* serve_replay, with the HTTP client of a build that has no libcurl. */
#undef WITH_CURL
#define WITH_CURL 0

/* NOLINTBEGIN(bugprone-suspicious-include): to build them with that flag */
#include "net/http_socket.c"
#include "serve_replay.c"
/* NOLINTEND(bugprone-suspicious-include) */
