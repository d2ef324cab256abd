// SPDX-License-Identifier: GPL-2.0-or-later
/* A version 2 control group has an id that no later one gets. */
#include <linux/cgroup.h>

u64 probe(struct css_set *set);
u64 probe(struct css_set *set)
{
	return cgroup_id(set->dfl_cgrp);
}
