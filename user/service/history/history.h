/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The flight recorder: one event's latest profiles, packed in bounded memory. All
 * its times are on CLOCK_BOOTTIME, so setting the clock makes none of them wrong.
 */
#ifndef EHPROF_SERVICE_HISTORY_HISTORY_H
#define EHPROF_SERVICE_HISTORY_HISTORY_H

#include "service/history/history_state.h"

/* A limit for each of @nr_events that suits this machine. */
size_t history_default_limit(size_t nr_events, uint32_t rate_hz);
void history_clear(struct history *history);
size_t history_bytes(const struct history *history);

/*
 * Adds @profile, which is all or a part of @interval. That interval and the one
 * before it stay whatever the span. At the limit, older profiles are thinned.
 */
void history_add(struct history *history, const struct profile *profile,
		 uint64_t interval);
/* Thins ahead of time, as that takes memory which a new profile also needs. */
void history_make_room(struct history *history);

#endif
