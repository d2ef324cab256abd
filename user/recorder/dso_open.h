/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens the file of an object for a job, on the thread that runs the job. */
#ifndef EHPROF_RECORDER_DSO_OPEN_H
#define EHPROF_RECORDER_DSO_OPEN_H

#include "recorder/recorder_internal.h"

static inline void relock(pthread_mutex_t **mutex)
{
	pthread_mutex_lock(*mutex);
}

static inline pthread_mutex_t *unlock(pthread_mutex_t *mutex)
{
	pthread_mutex_unlock(mutex);
	return mutex;
}

/* Lets go of the recorder's lock until the end of the block. */
#define UNLOCKED(rec)   \
	CLEANUP(relock) \
	__attribute__((unused)) pthread_mutex_t *freed_ = unlock(&(rec)->lock)

static inline bool succeeded(struct error *err)
{
	error_free(err);
	return !err;
}

/*
 * Attaches the file and publishes its headers. Needs the lock, and lets go of it
 * meanwhile. Sets @expired if the object is better started afresh than given up.
 */
bool job_open(struct recorder *rec, struct job *job, bool *expired);

/* The rest needs no lock. */
/* Takes @fd. Must be called without the lock. */
bool job_attach(struct recorder *rec, struct job *job, int fd);
/* Whether an open or a read has failed in this run of @job. */
bool job_met_read_error(const struct job *job);
bool job_file_has_changed(const struct recorder *rec, uint32_t id, int fd);

#endif
