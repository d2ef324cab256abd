// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A version 2 control group has an id that no later one gets.
 *
 * Absent: cgroup_id|dfl_cgrp|css_set|incomplete type
 */
#include <linux/cgroup.h>

struct css_set;
u64 probe(struct css_set *set);
u64 probe(struct css_set *set)
{
	return cgroup_id(set->dfl_cgrp);
}
