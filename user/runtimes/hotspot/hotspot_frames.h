/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Steps over a JVM's frames, and names them. */
#ifndef EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_FRAMES_H
#define EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_FRAMES_H

#include "runtimes/hotspot/hotspot_vm.h"

/* As walk() in struct walker_ops. */
enum ehprof_stop_reason hotspot_frames_walk(struct hotspot_vm *vm,
					    struct walk *walk);

#endif
