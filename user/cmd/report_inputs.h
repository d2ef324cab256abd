/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes one profile of the files, folders and URLs that ehprof report is given. */
#ifndef EHPROF_CMD_REPORT_INPUTS_H
#define EHPROF_CMD_REPORT_INPUTS_H

#include "formats/profile_read.h"
#include "profile/filter.h"
#include "util/options.h"
#include "util/typed_time.h"

/* The profile to show, or the base that it is compared with. */
struct report_side {
	text_list inputs;
	struct typed_time since, until;
};

/* What holds for both sides. */
struct report_choice {
	struct read_options read;
	const char *value; /* the one sample type that is wanted, or NULL */
	struct filter filter;
};

/* The lost samples that the filters left out, and all that there were. */
struct filtered_loss {
	double lost, total;
};

/*
 * Merges the samples of one event that lie in the side's range. Filters are applied
 * only if there is a @loss to add to.
 */
struct error *report_inputs_load(const struct report_side *side,
				 const struct report_choice *choice,
				 struct filtered_loss *loss,
				 struct profile **out);
/* Replaces @profile by the samples that pass @filter. */
struct error *report_inputs_filter(const struct filter *filter,
				   struct filtered_loss *loss,
				   struct profile **profile);

#endif
