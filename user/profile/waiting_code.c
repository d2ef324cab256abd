// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds in a stack the code that waited. */
#include "profile/waiting_code.h"

#include "profile/events.h"
#include "profile/frame_names.h"
#include "util/text.h"

/* The innermost frame of the highest rank is the one that waited. */
enum rank {
	RANK_NONE,
	RANK_SCHEDULER,
	RANK_KERNEL,
	RANK_LIBRARY,
	RANK_PROGRAM,
	RANK_LANGUAGE, /* its runtime waits for it, as the C library does */
};

/* Each list has a space after every word. */
static const char library_files[] =
	"libc. libc- libpthread librt. librt- ld- ld.so libuClibc libstdc++ libc++ "
	"libgcc_s [v ";
/* A static program has the C library within it. */
static const char library_prefixes[] =
	"__ _IO_ pthread_ sem_ futex_ do_futex lll_ epoll_ std:: runtime. "
	"syscall. internal/ ";
static const char library_functions[] =
	"_start syscall read write readv writev pread pwrite poll ppoll select pselect "
	"sleep usleep nanosleep clock_nanosleep pause sigsuspend sigwait "
	"sigtimedwait wait waitpid wait4 accept accept4 connect recv recvfrom "
	"recvmsg send sendto sendmsg open fsync fdatasync flock fcntl ioctl ";

static bool is_listed(const char *list, const char *text, bool as_prefix)
{
	for (size_t size; *list; list += size + 1) {
		size = strcspn(list, " ");
		if (!strncmp(list, text, size) && (as_prefix || !text[size]))
			return true;
	}
	return false;
}

static bool is_library_line(const struct profile *profile, uint32_t line)
{
	uint32_t function = profile->lines.items[line].function;
	const char *name = profile_string(
		profile, profile->functions.items[function].name);

	return is_listed(library_prefixes, name, true) ||
	       is_listed(library_functions, name, false);
}

/* The program's own code loses the library's wrappers that were inlined into it. */
static enum rank rank_native(const struct profile *profile,
			     struct profile_location *at)
{
	uint32_t file = profile->mappings.items[at->mapping].file, skipped = 0;

	if (is_listed(library_files,
		      text_basename(profile_string(profile, file)), true))
		return RANK_LIBRARY;
	while (skipped < at->nr_lines &&
	       is_library_line(profile, at->first_line + skipped))
		skipped++;
	if (skipped && skipped == at->nr_lines)
		return RANK_LIBRARY;
	at->first_line += skipped;
	at->nr_lines -= skipped;
	return RANK_PROGRAM;
}

static enum rank rank_of(struct profile *profile, uint32_t location)
{
	struct profile_location *at = &profile->locations.items[location];
	const char *name = profile_string(
		profile, location_function_name(profile, location));

	switch (at->kind) {
	case FRAME_MARKER:
		return RANK_NONE;
	case FRAME_KERNEL:
		return strstr(name, "schedule") || strstr(name, "switch") ?
			       RANK_SCHEDULER :
			       RANK_KERNEL;
	case FRAME_NATIVE:
		return rank_native(profile, at);
	default:
		return RANK_LANGUAGE;
	}
}

bool waiting_code_init(struct profile *copy, const struct profile *profile)
{
	const char *event = profile_event(profile);
	bool all_wait = is_listed("off_cpu mutex ", event, false);
	AUTO_FREE uint8_t *ranks = NULL;

	if (!profile->samples.count ||
	    !(all_wait || is_listed("wall threads ", event, false)))
		return false;
	*copy = *profile;
	copy->samples.items =
		xmemdup(profile->samples.items,
			profile->samples.count * sizeof(struct profile_sample));
	copy->locations.items = xmemdup(
		profile->locations.items,
		profile->locations.count * sizeof(struct profile_location));
	ranks = xmalloc(copy->locations.count);
	for (uint32_t i = 0; i < copy->locations.count; i++)
		ranks[i] = (uint8_t)rank_of(copy, i);
	vec_for_each(sample, &copy->samples) {
		const uint32_t *frames = profile_frames(copy, sample);
		uint32_t best = 0;

		if (!all_wait && sample_is_awake(copy, sample))
			continue;
		for (uint32_t at = 1; at < sample->nr_frames; at++)
			if (ranks[frames[at]] > ranks[frames[best]])
				best = at;
		sample->first_frame += best;
		sample->nr_frames -= best;
	}
	return true;
}

void waiting_code_free(struct profile *copy)
{
	vec_free(&copy->samples);
	vec_free(&copy->locations);
}
