// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A file's date is on the clock of its time. A board with no battery starts in
 * 1970, or at some saved date, and sets its clock when its services already run.
 */
#include "runtimes/jit/file_age.h"

/* File times are coarse, and a start time is in ticks. */
#define SLACK_S 2
/* From the boot until /proc is mounted. */
#define BOOT_SLACK_S 30
/* A clock that shows a date before 2001 has not been set. */
#define UNSET_CLOCK_S 978307200

/* Whether the file is of this boot, on a clock that showed @boot at the boot. */
static bool is_of_boot(const struct file_age *age, int64_t boot)
{
	return age->modified + SLACK_S >= boot &&
	       age->modified <= boot + age->uptime + SLACK_S;
}

static bool is_before_start(const struct file_age *age, int64_t boot)
{
	return age->modified + SLACK_S < boot + age->process_start;
}

bool file_age_predates_process(const struct file_age *age)
{
	int64_t boot = age->now - age->uptime;
	int64_t old_boot = age->clock_at_boot - BOOT_SLACK_S;

	if (!is_before_start(age, boot))
		return false;
	if (is_of_boot(age, 0) && !is_before_start(age, 0))
		return false;
	if (age->clock_at_boot + SLACK_S < boot && is_of_boot(age, old_boot))
		return is_before_start(age, old_boot);
	/* Its date is true of this boot, or someone has set it back. */
	if (is_of_boot(age, boot) || age->changed > age->modified + SLACK_S)
		return true;
	return !age->is_in_memory && age->modified >= UNSET_CLOCK_S;
}
