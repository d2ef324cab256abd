/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One server's share of upload-budget. Credit starts at nothing and builds up only
 * while the service runs, so the budget holds over restarts with no state on flash.
 */
#ifndef EHPROF_SERVICE_EXPORT_UPLOAD_BUDGET_H
#define EHPROF_SERVICE_EXPORT_UPLOAD_BUDGET_H

#include "service/export/endpoint_client.h"
#include "service/export/exporter.h"

struct upload_budget {
	int64_t credit; /* in bytes; a long answer can leave a debt */
	uint64_t updated_ns; /* the owner sets it to the monotonic time at first */
};

/* Whether @profile covers enough time to pay for more than its headers. */
bool upload_budget_is_worth_sending(const struct config *config,
				    const struct profile *profile);

/*
 * Thins the attempt's entry, in the spool too, until it fits its share of the
 * credit. Replaces @profile, which is the entry's, and limits the attempt's requests.
 */
struct error *upload_budget_fit(struct upload_budget *budget,
				const struct endpoint_client *client,
				struct attempt *attempt,
				struct profile **profile);

/* Takes the most that @request can cost, or else sets the attempt's wait_ns. */
bool upload_budget_pay(struct upload_budget *budget, struct attempt *attempt,
		       const struct http_request *request);
/* Corrects that by what became of @call. */
void upload_budget_settle(struct upload_budget *budget,
			  const struct http_call *call);

#endif
