// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * hung_fs open|read FILE FOLDER: a FUSE server that shows FILE under any name in
 * FOLDER. It lets the file run, but never answers a profiler's open, or its reads.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define FILE_NODE 2

static char request[1 << 17], bytes[1 << 20];
static const struct fuse_in_header *const in = (void *)request;
static const void *const argument = request + sizeof(*in);
static int channel, file, hangs_open;

static void reply(int error, void *body, size_t size)
{
	struct fuse_out_header out = { (__u32)(sizeof(out) + size), -error,
				       in->unique };
	struct iovec parts[] = { { &out, sizeof(out) }, { body, size } };

	writev(channel, parts, 2);
}

static struct fuse_attr attributes(__u64 node)
{
	return (struct fuse_attr){
		.ino = node,
		.size = (__u64)lseek(file, 0, SEEK_END),
		.mode = (node == FILE_NODE ? S_IFREG : S_IFDIR) | 0755,
		.nlink = 1,
	};
}

/* Only the module opens with O_NONBLOCK. Its handle bypasses the page cache. */
static void serve_open(const struct fuse_open_in *open_in)
{
	struct fuse_open_out out = { .fh = !!(open_in->flags & O_NONBLOCK) };

	out.open_flags = FOPEN_KEEP_CACHE | (out.fh ? FOPEN_DIRECT_IO : 0);
	if (out.fh && hangs_open)
		puts("hanging");
	else
		reply(0, &out, sizeof(out));
}

static void serve_read(const struct fuse_read_in *read_in)
{
	if (read_in->fh)
		puts("hanging");
	else
		reply(0, bytes,
		      (size_t)pread(file, bytes, read_in->size,
				    (off_t)read_in->offset));
}

static void serve(void)
{
	struct fuse_init_out init = { FUSE_KERNEL_VERSION, 22,
				      .max_write = 4096 };
	struct fuse_entry_out entry = { .nodeid = FILE_NODE,
					.entry_valid = 3600,
					.attr_valid = 3600,
					.attr = attributes(FILE_NODE) };
	struct fuse_attr_out status = { .attr_valid = 3600,
					.attr = attributes(in->nodeid) };

	if (in->opcode == FUSE_INIT)
		reply(0, &init, FUSE_COMPAT_22_INIT_OUT_SIZE);
	else if (in->opcode == FUSE_LOOKUP)
		reply(0, &entry, sizeof(entry));
	else if (in->opcode == FUSE_GETATTR)
		reply(0, &status, sizeof(status));
	else if (in->opcode == FUSE_OPEN)
		serve_open(argument);
	else if (in->opcode == FUSE_READ)
		serve_read(argument);
	else if (in->opcode != FUSE_FORGET && in->opcode != FUSE_BATCH_FORGET)
		reply(ENOSYS, NULL, 0);
}

int main(int argc, char **argv)
{
	char options[96];

	if (argc != 4)
		return 2;
	hangs_open = !strcmp(argv[1], "open");
	file = open(argv[2], O_RDONLY);
	channel = open("/dev/fuse", O_RDWR);
	snprintf(options, sizeof(options),
		 "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other",
		 channel);
	if (mount("hung", argv[3], "fuse", 0, options)) {
		perror("mount");
		return 1;
	}
	setlinebuf(stdout);
	while (read(channel, request, sizeof(request)) > 0)
		serve();
	return 0;
}
