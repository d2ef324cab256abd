// SPDX-License-Identifier: GPL-2.0-or-later
/* Questions about a profile, which change nothing. */

#include "profile/profile.h"
#include "util/text.h"

static bool is_bracketed(const char *text)
{
	return text[0] == '[' && text_ends_with(text, "]");
}

enum frame_kind profile_name_kind(const char *name)
{
	return is_bracketed(name) ? FRAME_MARKER : FRAME_NATIVE;
}

enum frame_kind profile_mapping_kind(const char *file)
{
	static const char *const native[] = {
		"[vdso",  "[vsyscall", "[vectors", "[sigpage", "[uprobes",
		"[stack", "[heap",     "[anon",	   "[unknown", "[memfd",
	};

	if (text_starts_with(file, MAPPING_KERNEL_PREFIX))
		return FRAME_KERNEL;
	if (!strcmp(file, MAPPING_JIT))
		return FRAME_JIT;
	if (!is_bracketed(file))
		return FRAME_NATIVE;
	for (size_t i = 0; i < ARRAY_SIZE(native); i++)
		if (text_starts_with(file, native[i]))
			return FRAME_NATIVE;
	return FRAME_SCRIPT;
}

int profile_find_type(const struct profile *profile, const char *name)
{
	for (int i = (int)profile->nr_types - 1; i >= 0; i--)
		if (!strcmp(profile_string(profile, profile->types[i].name),
			    name))
			return i;
	return -1;
}

uint32_t profile_default_value(const struct profile *profile)
{
	for (uint32_t i = 0; profile->default_type && i < profile->nr_types;
	     i++)
		if (profile->types[i].name == profile->default_type)
			return i;
	return profile->nr_types ? profile->nr_types - 1 : 0;
}

bool profile_total_fits(uint64_t *total, int64_t value)
{
	uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;

	if (magnitude >= PROFILE_MAX_TOTAL - *total)
		return false;
	*total += magnitude;
	return true;
}

int64_t profile_total(const struct profile *profile, uint32_t value)
{
	int64_t total = 0;

	for (size_t i = 0; i < profile->samples.count; i++)
		total += profile_value(profile, i, value);
	return total;
}

const struct profile_label *
profile_find_label(const struct profile *profile,
		   const struct profile_sample *sample, const char *key)
{
	for_each_label(label, profile, sample)
		if (!strcmp(profile_string(profile, label->key), key))
			return label;
	return NULL;
}

/* It runs for each location of a stripped binary, where printf() would cost most. */
void profile_name_offset(const char *path, uint64_t offset,
			 char text[PROFILE_UNNAMED_SIZE])
{
	const char *file = text_basename(path);
	size_t length = strnlen(file, 255);
	int shift = offset ? (63 - __builtin_clzll(offset)) / 4 * 4 : 0;

	/* A name that is cut must not end inside a character. */
	while (length && (file[length] & 0xc0) == 0x80)
		length--;
	text = mempcpy(mempcpy(text, file, length), "+0x", strlen("+0x"));
	for (; shift >= 0; shift -= 4)
		*text++ = "0123456789abcdef"[offset >> shift & 15];
	*text = '\0';
}

const char *profile_unnamed(const struct profile *profile, uint32_t location,
			    char text[PROFILE_UNNAMED_SIZE])
{
	const struct profile_location *at = &profile->locations.items[location];
	const char *path = profile_string(
		profile, profile->mappings.items[at->mapping].file);

	profile_name_offset(*text_basename(path) ? path : "[unknown]",
			    profile_file_offset(profile, location), text);
	return text;
}

bool profile_same_binary(const struct profile *profile, uint32_t one,
			 uint32_t other)
{
	const struct profile_mapping *a = &profile->mappings.items[one];
	const struct profile_mapping *b = &profile->mappings.items[other];

	return one && other && a->build_id == b->build_id &&
	       (a->build_id || a->file == b->file);
}
