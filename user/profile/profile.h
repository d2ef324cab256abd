/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one model that every format is read into and written from. Tables are
 * referred to by index, entry 0 of each is empty and means "none", and adding
 * something equal gives the same index.
 */
#ifndef EHPROF_PROFILE_PROFILE_H
#define EHPROF_PROFILE_PROFILE_H

#include "profile/string_table.h"

#define PROFILE_MAX_VALUES 8
/* What every source of samples keeps to, so that no sum or index overflows. */
#define PROFILE_MAX_TOTAL (1ULL << 62)
#define PROFILE_MAX_FRAMES (1U << (sizeof(size_t) > 4 ? 28 : 25))

/* The labels that a capture puts on its samples. */
#define LABEL_PID "pid" /* a number */
#define LABEL_TID "tid" /* a number */
#define LABEL_PROCESS "process" /* the main thread's name */
#define LABEL_COMM "comm" /* the thread's name; the root of a folded line */
#define LABEL_LOCK "lock"
#define LABEL_WAIT "wait" /* off-CPU: lock, disk, network, sleep, pipe, other */
#define LABEL_STATE \
	"state" /* wall clock and dumps: running, sleeping and so on */
/* The service's profiles name a process only by these, unless told otherwise. */
#define LABEL_EXECUTABLE "executable"
#define LABEL_SERVICE "service_name"

/*
 * pprof has no field for a frame's kind, so the file of its mapping carries it.
 * A marker has no mapping, and a name in brackets. Any other bracketed file
 * names an interpreter, as "[python]" does, unless it is one like "[vdso]".
 */
#define MAPPING_KERNEL_PREFIX "[kernel"
#define MAPPING_KERNEL "[kernel.kallsyms]"
#define MAPPING_JIT "[jit]"

/* One function at an address, as a symbolizer gives it. NULL means unknown. */
struct source_frame {
	const char *name; /* demangled */
	const char *system_name;
	const char *file;
	uint32_t line, column, start_line, discriminator;
};

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_SCRIPT, /* a function of an interpreted language */
	FRAME_MARKER, /* not code, such as "[truncated: no unwind info]" */
};

struct profile_mapping {
	uint64_t start, limit, file_offset;
	uint32_t file, build_id; /* strings */
	bool has_functions, has_files, has_lines, has_inlines;
};

struct profile_function {
	uint32_t name, system_name, file; /* strings */
	uint32_t start_line;
};

struct profile_line {
	uint32_t function, line, column, discriminator;
};

struct profile_location {
	uint64_t address;
	uint32_t mapping;
	uint32_t first_line, nr_lines; /* innermost first */
	enum frame_kind kind;
};

struct profile_label {
	uint32_t key, text, unit; /* strings; @text is 0 for a number */
	int64_t number;
};

struct profile_sample {
	uint32_t first_frame, nr_frames; /* in frames, leaf first */
	uint32_t first_label, nr_labels;
	uint32_t first_time, last_time; /* in times, plus one; 0 for none */
};

/* A part of a sample, with its time. See sample_times.h. */
struct profile_time {
	/* From the profile's time_ns, so it can be negative. A wait has its end. */
	int64_t offset_ns;
	uint32_t sample;
	uint32_t next; /* of the same sample, plus one; 0 for none */
};

struct profile_type {
	uint32_t name, unit; /* strings */
};

struct profile {
	struct profile_type types[PROFILE_MAX_VALUES];
	uint32_t nr_types; /* set before the first sample */
	uint32_t default_type; /* a string, or 0 for the last type */
	struct profile_type period_type;
	int64_t period, time_ns, duration_ns;
	/* A time stands for samples up to this much after it. 0 with no times. */
	int64_t time_step_ns;
	bool keeps_equal_samples; /* else their values are added up */

	struct string_table strings;
	VEC(struct profile_mapping) mappings; /* entry 1 is the main binary */
	VEC(struct profile_function) functions;
	VEC(struct profile_location) locations;

	/* These have no empty entry. */
	VEC(struct profile_line) lines;
	VEC(struct profile_sample) samples;
	VEC(uint32_t) frames; /* locations */
	VEC(struct profile_label) labels;
	VEC(int64_t) values; /* nr_types for each sample */
	VEC(struct profile_time) times;
	VEC(int64_t) time_values; /* nr_types for each time */
	VEC(uint32_t) comments; /* strings */

	/* Private. */
	struct {
		/* That of samples gives an index plus one. */
		struct hash_index mappings, functions, locations, samples;
	} index;
	unsigned int extra_references; /* atomic */
};

struct profile *profile_new(void);
/* Frees what only adding needs, for a profile that is finished. */
void profile_drop_index(struct profile *profile);
/* Adds a reference for another thread. From then on nobody may change it. */
struct profile *profile_get(struct profile *profile);
/* Drops a reference, and frees the profile with the last one. */
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)
#define AUTO_PROFILE CLEANUP(profile_free_at)

/* Invalid UTF-8 is fixed on the way in. NULL and "" give 0. */
uint32_t profile_intern(struct profile *profile, const char *text);
uint32_t profile_intern_bytes(struct profile *profile, const char *text,
			      size_t size);

/* Valid as long as the profile. */
static inline const char *profile_string(const struct profile *profile,
					 uint32_t string)
{
	return profile->strings.entries.items[string].text;
}

static inline uint32_t profile_nr_strings(const struct profile *profile)
{
	return (uint32_t)profile->strings.entries.count;
}

void profile_add_type(struct profile *profile, const char *name,
		      const char *unit);
uint32_t profile_add_mapping(struct profile *profile,
			     const struct profile_mapping *mapping);
uint32_t profile_add_location(struct profile *profile, enum frame_kind kind,
			      uint32_t mapping, uint64_t address,
			      const struct source_frame *frames,
			      size_t nr_frames);
/* The same in two steps, for a caller that has interned the strings. */
uint32_t profile_add_function(struct profile *profile,
			      const struct profile_function *function);
uint32_t profile_add_lines(struct profile *profile, enum frame_kind kind,
			   uint32_t mapping, uint64_t address,
			   const struct profile_line *lines, size_t nr_lines);
/* Gives a location other frames. */
void profile_rename(struct profile *profile, uint32_t location,
		    const struct source_frame *frames, size_t nr_frames);
/* Adds to the sample with these locations and labels, and gives its index. */
uint32_t profile_add_sample(struct profile *profile, const uint32_t *locations,
			    size_t nr_locations,
			    const struct profile_label *labels,
			    size_t nr_labels, const int64_t *values);

/* The kind of the frames in a mapping of @file. */
enum frame_kind profile_mapping_kind(const char *file);
/* The kind of a function of this name that has no mapping. */
enum frame_kind profile_name_kind(const char *name);
/* Adds the magnitude of @value to @total, unless that would pass the limit. */
bool profile_total_fits(uint64_t *total, int64_t value);
/* The index among the values of the one that a viewer shows first. */
uint32_t profile_default_value(const struct profile *profile);
/* The index of the type with this name, or -1. */
int profile_find_type(const struct profile *profile, const char *name);
int64_t profile_total(const struct profile *profile, uint32_t value);

static inline int64_t profile_value(const struct profile *profile,
				    size_t sample, uint32_t value)
{
	return profile->values.items[sample * profile->nr_types + value];
}

/* The locations of @sample, leaf first. */
static inline const uint32_t *
profile_frames(const struct profile *profile,
	       const struct profile_sample *sample)
{
	return profile->frames.items + sample->first_frame;
}

#define for_each_label(label, profile, sample)                            \
	vec_for_each_in(label, &(profile)->labels, (sample)->first_label, \
			(sample)->nr_labels)
#define for_each_line(line, profile, location)                           \
	vec_for_each_in(line, &(profile)->lines, (location)->first_line, \
			(location)->nr_lines)

static inline uint64_t profile_file_offset(const struct profile *profile,
					   uint32_t location)
{
	const struct profile_location *at = &profile->locations.items[location];
	const struct profile_mapping *mapping =
		&profile->mappings.items[at->mapping];

	return at->address - mapping->start + mapping->file_offset;
}

/* NULL if @sample has no label of that name. */
const struct profile_label *
profile_find_label(const struct profile *profile,
		   const struct profile_sample *sample, const char *key);

#define PROFILE_UNNAMED_SIZE 288
/* Writes "file+0xoffset". */
void profile_name_offset(const char *path, uint64_t offset,
			 char text[PROFILE_UNNAMED_SIZE]);
/* What stands for a location with no lines: "file+0xoffset". Returns @text. */
const char *profile_unnamed(const struct profile *profile, uint32_t location,
			    char text[PROFILE_UNNAMED_SIZE]);

/* Whether two mappings are of the same binary, perhaps in different processes. */
bool profile_same_binary(const struct profile *profile, uint32_t one,
			 uint32_t other);

#endif
