/* SPDX-License-Identifier: GPL-2.0-or-later */
/* /dev/ehprof, each open of which is a capture. */
#ifndef EHPROF_DEVICE_H
#define EHPROF_DEVICE_H

int ehprof_device_register(void);
void ehprof_device_unregister(void);

#endif
