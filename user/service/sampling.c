// SPDX-License-Identifier: GPL-2.0-or-later
/* The service's recorders, which run while anybody needs them. */
#include "service/sampling.h"

#include "util/thread.h"

struct error *sampling_open(struct sampling *sampling,
			    const struct config *config)
{
	pthread_mutex_init(&sampling->lock, NULL);
	vec_for_each(event, &config->events) {
		struct recorder_options options = config->capture;

		options.event = *event;
		TRY(recorder_open(&options,
				  &sampling->recorders[sampling->count]));
		sampling->events[sampling->count++] = *event;
	}
	return NULL;
}

void sampling_close(struct sampling *sampling)
{
	for (size_t i = 0; i < sampling->count; i++)
		recorder_close(sampling->recorders[i]);
}

static void stop_recorders(struct sampling *sampling, size_t count)
{
	while (count--)
		recorder_stop(sampling->recorders[count]);
}

struct error *sampling_get(struct sampling *sampling)
{
	LOCKED(&sampling->lock);

	for (size_t i = 0; !sampling->users && i < sampling->count; i++) {
		struct error *err = recorder_start(sampling->recorders[i]);

		if (err) {
			stop_recorders(sampling, i);
			return err;
		}
	}
	sampling->users++;
	return NULL;
}

void sampling_put(struct sampling *sampling)
{
	LOCKED(&sampling->lock);

	if (!--sampling->users)
		stop_recorders(sampling, sampling->count);
}
