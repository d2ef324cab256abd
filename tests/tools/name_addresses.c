// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Drives the symbolizer without a capture. It reads ELF addresses in hex from
 * standard input, and prints the frames of each on a line, as JSON.
 *
 *   -n        no DWARF
 *   -m BYTES  the cap on DWARF
 *   -p PID    whose root to search
 *   -u UID    its user and group, if it has exited
 *   -P PATH   the path that the program has there
 *   -r FILE   instead write what `record --no-symbols` would, to FILE
 *   -a        and name every location "file+0xoffset", as for Pyroscope
 *   -k START  in one mapping at START, as the kernel's code is
 */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/format_writers.h"
#include "profile/subset.h"
#include "symbols/symbolizer.h"
#include "util/file.h"
#include "util/file_rights.h"
#include "util/text.h"

static void warn(struct error *warning, void *context)
{
	error_report(warning);
}

static bool next_address(uint64_t *address)
{
	char line[64];

	if (!fgets(line, sizeof(line), stdin))
		return false;
	*address = strtoull(line, NULL, 16);
	return true;
}

static void print_frames(const struct source_frame *frames, size_t count)
{
	AUTO_BUF struct buf out = { 0 };

	for (const struct source_frame *at = frames; count--; at++) {
		buf_add_text(&out, at == frames ? "[" : ",[");
		text_add_json(&out, at->name);
		buf_add_char(&out, ',');
		text_add_json(&out, at->system_name);
		buf_add_char(&out, ',');
		text_add_json(&out, at->file ? at->file : "");
		buf_printf(&out, ",%u,%u,%u]", at->line, at->column,
			   at->start_line);
	}
	printf("[%s]\n", buf_text(&out));
	fflush(stdout);
}

static struct error *name_all(struct elf_file *elf,
			      const struct process_user *user,
			      const struct symbols_options *opts)
{
	CLEANUP(symbolizer_free_at) struct symbolizer *syms = NULL;
	const struct source_frame *frames;
	uint64_t address;

	TRY(symbolizer_new(elf, user, opts, &syms));
	while (next_address(&address)) {
		size_t count;

		symbolizer_trim(syms);
		count = symbolizer_find_address(syms, address, &frames);
		print_frames(frames, count);
	}
	fprintf(stderr, "footprint %zu\n", symbolizer_footprint(syms));
	return NULL;
}

static struct error *write_raw(struct elf_file *elf, const char *path,
			       uint64_t kernel_start, bool names_all)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	AUTO_PROFILE struct profile *profile = profile_new();
	AUTO_SUBSET struct subset named = { .from = profile, .name_all = true };
	AUTO_BUF struct buf content = { 0 };
	char identity[BUILD_ID_SIZE];
	const int64_t one = 1;
	uint64_t address;

	build_id_compute(elf, identity);
	profile_add_type(profile, "samples", "count");
	while (next_address(&address)) {
		const struct elf_segment *segment =
			elf_file_segment_at(elf, address);
		struct profile_mapping mapping = {
			.file = profile_intern(profile,
					       elf_file_info(elf)->path),
			.build_id = profile_intern(profile, identity),
			.start = kernel_start,
			.limit = UINT64_MAX,
		};
		uint32_t location;

		if (!kernel_start && segment) {
			mapping.start = segment->address;
			mapping.limit = segment->address + segment->memory_size;
			mapping.file_offset = segment->file_offset;
		}
		location = profile_add_location(profile, FRAME_NATIVE,
						profile_add_mapping(profile,
								    &mapping),
						address, NULL, 0);
		profile_add_sample(profile, &location, 1, NULL, 0, &one);
	}
	subset_start(&named);
	for (uint32_t i = 0; i < profile->samples.count; i++)
		subset_sample(&named, i, NULL, 0);
	TRY(pprof_write(names_all ? named.to : profile, &content));
	if (!file_write_all(fd, content.data, content.size))
		return error_from_errno("cannot write %s", path);
	return NULL;
}

int main(int argc, char **argv)
{
	struct symbols_options opts = { .dwarf = true, .warn = warn };
	bool names_all = false;
	const char *raw = NULL, *path = NULL;
	struct elf_file *elf = NULL;
	struct error *err;
	int option, fd;
	uint64_t kernel_start = 0;
	struct process_user user = { 0 };

	while ((option = getopt(argc, argv, "ak:nm:p:P:r:u:")) != -1) {
		if (option == 'n')
			opts.dwarf = false;
		else if (option == 'a')
			names_all = true;
		else if (option == 'k')
			kernel_start = strtoull(optarg, NULL, 0);
		else if (option == 'm')
			opts.dwarf_max_bytes = strtoull(optarg, NULL, 0);
		else if (option == 'p')
			process_user_read((pid_t)strtol(optarg, NULL, 0),
					  &user);
		else if (option == 'u')
			user.uid = user.gid = (uid_t)strtoul(optarg, NULL, 0);
		else if (option == 'P')
			path = optarg;
		else if (option == 'r')
			raw = optarg;
	}
	fd = optind < argc ? open(argv[optind], O_RDONLY) : -1;
	if (fd < 0)
		return error_report(error_usage("name a program"));
	err = elf_file_from_fd(fd, (uint64_t)lseek(fd, 0, SEEK_END),
			       path ? path : argv[optind], &elf);
	if (!err)
		err = raw ? write_raw(elf, raw, kernel_start, names_all) :
			    name_all(elf, &user, &opts);
	elf_file_free(elf);
	return error_report(err);
}
