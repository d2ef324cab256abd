// SPDX-License-Identifier: GPL-2.0-or-later
/* The overlay lies on a tmpfs over /proc, the one folder that is sure to exist. */
#include "recorder/overlay_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/file.h"

#define MAX_LIST_BYTES (64 << 10)
#define COPY_BYTES (1 << 20)

/* A mount would load the driver, and a check must change nothing. */
static bool has_driver(void)
{
	AUTO_BUF struct buf list = { 0 };

	error_free(file_read("/proc/filesystems", MAX_LIST_BYTES, &list));
	return strstr(buf_text(&list), "\toverlay\n");
}

static bool copy_to(const char *path, int from)
{
	AUTO_CLOSE int to = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0700);
	ssize_t copied = to < 0 ? -1 : 1;

	while (copied > 0)
		copied = sendfile(to, from, NULL, COPY_BYTES);
	return !copied;
}

/* The program comes first. Returns 1, or -1 if it failed. */
static int map_code(struct dl_phdr_info *program, size_t size, void *fd)
{
	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		const ElfW(Phdr) *code = &program->dlpi_phdr[i];
		size_t lead = code->p_vaddr % (size_t)getpagesize();

		if (code->p_type == PT_LOAD && code->p_flags == (PF_R | PF_X) &&
		    mmap((void *)(program->dlpi_addr + code->p_vaddr - lead),
			 code->p_filesz + lead, PROT_READ | PROT_EXEC,
			 MAP_PRIVATE | MAP_FIXED, *(int *)fd,
			 (off_t)(code->p_offset - lead)) == MAP_FAILED)
			return -1;
	}
	return 1;
}

int overlay_copy_enter(void)
{
	AUTO_CLOSE int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int copy = -1;

	if (program < 0)
		return errno;
	if (!has_driver())
		return ENODEV;
	/* Unless the mounts are private, the next ones would reach the machine. */
	if (unshare(CLONE_NEWNS) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("ehprof", "/proc", "tmpfs", 0, "mode=700") ||
	    chdir("/proc") || mkdir("lower", 0700) || mkdir("upper", 0700) ||
	    mkdir("work", 0700) || mkdir("merged", 0700) ||
	    !copy_to("lower/ehprof", program) ||
	    mount("ehprof", "merged", "overlay", 0,
		  "lowerdir=lower,upperdir=upper,workdir=work"))
		return errno;
	copy = open("merged/ehprof", O_RDONLY | O_CLOEXEC);
	return copy < 0 || dl_iterate_phdr(map_code, &copy) < 0 ? errno : 0;
}
