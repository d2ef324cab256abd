// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Answers 200 to every request on 127.0.0.1:4040. It stands in for a server inside a
 * guest that skips idle time, where one on the host would seem to take minutes.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define PORT 4040

static void *serve(void *socket)
{
	static const char length[] = "Content-Length:";
	static const char answer[] =
		"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
	FILE *requests = fdopen((int)(intptr_t)socket, "r");
	char text[4096];
	size_t left = 0, got;

	while (fgets(text, sizeof(text), requests)) {
		if (!strncasecmp(text, length, strlen(length)))
			left = strtoul(text + strlen(length), NULL, 10);
		if (strcmp(text, "\r\n") != 0)
			continue;
		do {
			got = fread(text, 1,
				    left < sizeof(text) ? left : sizeof(text),
				    requests);
			left -= got;
		} while (got && left);
		if (write(fileno(requests), answer, strlen(answer)) < 0)
			break;
	}
	fclose(requests);
	return NULL;
}

int main(void)
{
	struct sockaddr_in here = { .sin_family = AF_INET,
				    .sin_port = htons(PORT),
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(AF_INET, SOCK_STREAM, 0), peer;
	pthread_t thread;

	if (bind(listener, (struct sockaddr *)&here, sizeof(here)) ||
	    listen(listener, 64))
		return 1;
	puts("ready");
	fflush(stdout);
	while ((peer = accept(listener, NULL, NULL)) >= 0)
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): a thread's argument */
		if (!pthread_create(&thread, NULL, serve,
				    (void *)(intptr_t)peer))
			pthread_detach(thread);
	return 1;
}
