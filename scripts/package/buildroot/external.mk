# SPDX-License-Identifier: GPL-2.0-or-later
# Makes this folder a BR2_EXTERNAL tree.
include $(sort $(wildcard $(BR2_EXTERNAL_EHPROF_PATH)/package/*/*.mk))
