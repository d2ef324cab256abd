// SPDX-License-Identifier: GPL-2.0-or-later
/* Spins in each of two sections for half a second when "spin" is written to. */
#include <linux/jiffies.h>
#include <linux/module.h>

static volatile unsigned int sink;

#define SPIN(factor)                          \
	unsigned long end = jiffies + HZ / 2; \
                                              \
	while (time_before(jiffies, end))     \
	sink = (sink * (factor)) ^ (sink >> (factor))

static noinline void in_text(void)
{
	SPIN(7);
}

static noinline __attribute__((section(".text.apart"))) void apart(void)
{
	SPIN(13);
}

static int spin(const char *value, const struct kernel_param *parameter)
{
	in_text();
	apart();
	return 0;
}

static const struct kernel_param_ops operations = { .set = spin };
module_param_cb(spin, &operations, NULL, 0200);

MODULE_DESCRIPTION("A workload in a module");
MODULE_LICENSE("GPL");
