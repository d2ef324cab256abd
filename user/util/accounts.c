// SPDX-License-Identifier: GPL-2.0-or-later
/* The machine's users. */
#include "util/accounts.h"

#include <pwd.h>
#include <unistd.h>

#include "util/options.h"

#define ENTRY_BYTES 16384

static bool parse_uid(const char *text, uid_t *uid)
{
	uint64_t number = 0;
	struct error *err = parse_number("", text, 0, UINT32_MAX - 1, &number);

	error_free(err);
	*uid = (uid_t)number;
	return !err;
}

struct error *account_find(const char *text, uid_t *uid)
{
	AUTO_FREE char *room = xmalloc(ENTRY_BYTES);
	struct passwd entry, *found = NULL;

	if (parse_uid(text, uid))
		return NULL;
	getpwnam_r(text, &entry, room, ENTRY_BYTES, &found);
	if (!found)
		return error_usage(
			"there is no user '%s': give a user's name or number",
			text);
	*uid = found->pw_uid;
	return NULL;
}

bool account_of_sudo(uid_t *uid)
{
	const char *text = getenv("SUDO_UID");

	return text && !geteuid() && parse_uid(text, uid);
}

bool account_is_trusted(uid_t uid)
{
	uid_t invoker;

	return !uid || uid == geteuid() ||
	       (account_of_sudo(&invoker) && uid == invoker);
}
