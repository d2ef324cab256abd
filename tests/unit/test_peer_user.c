// SPDX-License-Identifier: GPL-2.0-or-later
/* The user at the other end of a connection on loopback. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "net/peer_user.h"
#include "net/listen_address.h"

/* The kernel lists a closed socket as root's for as long as it lingers. */
static void test_peer_that_has_closed_is_nobody(void **state)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *any = (struct sockaddr *)&address;
	AUTO_CLOSE int server = socket(AF_INET, SOCK_STREAM, 0);
	AUTO_CLOSE int client = socket(AF_INET, SOCK_STREAM, 0);
	AUTO_CLOSE int accepted = -1;
	socklen_t size = sizeof(address);
	uid_t uid = 4242;

	assert_false(bind(server, any, size) || listen(server, 1) ||
		     getsockname(server, any, &size) ||
		     connect(client, any, size));
	accepted = accept(server, NULL, NULL);
	assert_true(peer_user_find(accepted, &uid));
	assert_int_equal(uid, geteuid());

	shutdown(client, SHUT_WR);
	assert_true(peer_user_find(accepted, &uid));
	close_at(&client);
	assert_false(peer_user_find(accepted, &uid));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_peer_that_has_closed_is_nobody),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
