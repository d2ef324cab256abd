// SPDX-License-Identifier: GPL-2.0-or-later
/* Replays records, and serves the one small ELF file that they refer to. */
#include "support/replay_backend.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/file.h"
#include "util/thread.h"

/* clang-format off */
static const uint8_t eh_frame[] =
	/* A CIE: addresses are absolute and take 4 bytes. */
	"\x10\0\0\0" "\0\0\0\0" "\x01zR\0\x01\x78\x10\x01\x03\0\0\0"
	/* 4 to 0x8000: the CFA is rsp + 16, above the return address and rbp. */
	"\x14\0\0\0" "\x18\0\0\0" "\x04\0\0\0" "\xfc\x7f\0\0" "\0"
	"\x0c\x07\x10" "\x90\x01" "\x86\x02"
	/* 0x8000 to 0x10000: the return address is undefined. */
	"\x14\0\0\0" "\x30\0\0\0" "\0\x80\0\0" "\0\x80\0\0" "\0"
	"\x0c\x07\x10" "\x07\x10" "\0\0"
	"\0\0\0";
/* clang-format on */

struct dso_file {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[3];
	char section_names[16];
	uint8_t eh_frame[sizeof(eh_frame)];
};

static struct replay *replay_of(struct backend *backend)
{
	return container_of(backend, struct replay, backend);
}

static int open_dso(struct backend *backend, uint32_t id)
{
	struct dso_file file = {
		.header = { .e_ident = "\177ELF\2\1\1",
			    .e_type = ET_DYN,
			    .e_machine = EM_X86_64,
			    .e_version = EV_CURRENT,
			    .e_phoff = offsetof(struct dso_file, segment),
			    .e_shoff = offsetof(struct dso_file, sections),
			    .e_ehsize = sizeof(Elf64_Ehdr),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 1,
			    .e_shentsize = sizeof(Elf64_Shdr),
			    .e_shnum = 3,
			    .e_shstrndx = 1 },
		.segment = { PT_LOAD, PF_R | PF_X, .p_filesz = REPLAY_CODE_END,
			     .p_memsz = REPLAY_CODE_END },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct dso_file,
						       section_names),
				 .sh_size = sizeof(file.section_names) },
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_flags = SHF_ALLOC,
				 .sh_addr = offsetof(struct dso_file, eh_frame),
				 .sh_offset =
					 offsetof(struct dso_file, eh_frame),
				 .sh_size = sizeof(eh_frame) },
		.section_names = "\0.eh_frame",
	};
	AUTO_CLOSE int fd = memfd_create("dso", MFD_CLOEXEC);
	LOCKED(&replay_of(backend)->file_system);

	if (replay_of(backend)->before_open)
		replay_of(backend)->before_open();
	memcpy(file.eh_frame, eh_frame, sizeof(eh_frame));
	if (!file_write_all(fd, &file, sizeof(file)) ||
	    ftruncate(fd, REPLAY_CODE_END))
		return -1;
	return take_fd(&fd);
}

static int refuse(void)
{
	errno = ENOENT;
	return -1;
}

static int describe_dso(struct backend *backend, struct ehprof_dso_info *info)
{
	if (info->id < REPLAY_FIRST_DSO || info->id >= REPLAY_END_DSO)
		return refuse();
	info->kind = EHPROF_DSO_FILE;
	info->isa = EHPROF_ISA_X86_64;
	info->size = REPLAY_CODE_END;
	snprintf(info->path, sizeof(info->path), "/replay/dso%u",
		 info->id - REPLAY_FIRST_DSO);
	return 0;
}

static struct error *open_replay(const struct backend_options *opts,
				 struct backend **out)
{
	*out = &((struct replay *)opts->context)->backend;
	return NULL;
}

static void close_replay(struct backend *backend)
{
	buf_free(&replay_of(backend)->records);
}

static struct error *start(struct backend *backend)
{
	return error_new("a replay is drained by taking an interval");
}

static void stop(struct backend *backend)
{
}

static void drain(struct backend *backend, record_fn *handle, void *context)
{
	struct replay *replay = replay_of(backend);

	if (replay->drain)
		replay->drain(replay, handle, context);
	for (size_t at = 0; at < replay->records.size;) {
		const struct ehprof_record *record =
			(const void *)(replay->records.data + at);

		handle(context, record);
		at += record->size;
	}
	buf_free(&replay->records);
}

static int stats(struct backend *backend, struct ehprof_stats *out)
{
	*out = replay_of(backend)->stats;
	return 0;
}

static int verify_dso(struct backend *backend, uint32_t id, int fd)
{
	return 0;
}

static void release_dso(struct backend *backend, uint32_t id)
{
}

static int read_vdso(struct backend *backend, uint32_t id, void *out,
		     uint32_t room)
{
	return refuse();
}

static int kernel_symbol(struct backend *backend,
			 struct ehprof_kernel_name *name)
{
	return refuse();
}

static int task_cgroups(struct backend *backend,
			struct ehprof_task_cgroups *task)
{
	return refuse();
}

static void upload_table(struct backend *backend,
			 const struct ehprof_upload *table)
{
	__atomic_add_fetch(&replay_of(backend)->nr_uploads, 1,
			   __ATOMIC_RELAXED);
}

static const struct backend_ops replay_backend = {
	.open = open_replay,
	.close = close_replay,
	.start = start,
	.stop = stop,
	.drain = drain,
	.stats = stats,
	.describe_dso = describe_dso,
	.open_dso = open_dso,
	.verify_dso = verify_dso,
	.release_dso = release_dso,
	.read_vdso = read_vdso,
	.kernel_symbol = kernel_symbol,
	.task_cgroups = task_cgroups,
	.upload_table = upload_table,
};

struct recorder *replay_open_recorder(struct replay *replay,
				      struct recorder_options opts)
{
	struct recorder *rec = NULL;

	replay->backend = (struct backend){
		.ops = &replay_backend,
		.features = EHPROF_FEATURE_KERNEL_STACKS |
			    EHPROF_FEATURE_KERNEL_UNWIND,
		.poll_fd = -1,
	};
	pthread_mutex_init(&replay->file_system, NULL);
	opts.backend = &replay_backend;
	opts.backend_context = replay;
	if (error_report(recorder_open(&opts, &rec)))
		abort();
	return rec;
}

void replay_add(struct replay *replay, const struct ehprof_record *record)
{
	buf_add(&replay->records, record, record->size);
}
