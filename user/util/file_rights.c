// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Lets one thread open files with the rights of a sampled process. The system
 * calls are made directly, as libc would change the groups of every thread.
 */
#include "util/file_rights.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "util/file.h"
#include "util/privileges.h"
#include "util/thread.h"
#include "util/vec.h"

/* Where both exist, the other takes ids of 16 bits. */
#ifdef SYS_setgroups32
#define SETGROUPS SYS_setgroups32
#else
#define SETGROUPS SYS_setgroups
#endif

#define FD_PATH_SIZE 64
#define MAX_STATUS_BYTES (1u << 20)
#define READS_ANY_FILE (1u << CAP_DAC_OVERRIDE | 1u << CAP_DAC_READ_SEARCH)

struct thread_ids {
	uid_t uid;
	gid_t gid;
	VEC(gid_t) groups;
};

struct file_rights {
	struct thread_ids user, own;
	struct __user_cap_data_struct own_sets[_LINUX_CAPABILITY_U32S_3];
	bool knows_groups;
	bool reads_any_file;
	bool changed_ids;
	bool kernel_decides;
};

static pthread_mutex_t dumpable_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int nr_changed_threads;
static bool was_dumpable;

static bool shares_user_namespace(int process)
{
	struct stat ours, theirs;

	if (stat("/proc/self/ns/user", &ours))
		return errno == ENOENT;
	return !fstatat(process, "ns/user", &theirs, 0) &&
	       file_is_same(&ours, &theirs);
}

/* The process's name comes first, but the kernel escapes a newline in it. */
static const char *status_field(const struct buf *status, const char *label)
{
	const char *line = status->size ? strstr(status->data, label) : NULL;

	return line ? line + strlen(label) : "";
}

/* The id for files is the last of four. */
static bool parse_file_id(const char *field, unsigned int *id)
{
	char *end;

	for (int i = 0; i < 4; i++, field = end) {
		*id = (unsigned int)strtoul(field, &end, 10);
		if (end == field)
			return false;
	}
	return true;
}

static int open_process(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d", (int)pid);

	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Fails for a zombie, whose root and namespaces are gone. */
static bool read_status(int process, struct buf *status,
			struct process_user *user)
{
	AUTO_CLOSE int fd = openat(process, "status", O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		error_free(
			file_read_fd(fd, "status", MAX_STATUS_BYTES, status));
	return *status_field(status, "\nState:\t") != 'Z' &&
	       parse_file_id(status_field(status, "\nUid:"), &user->uid) &&
	       parse_file_id(status_field(status, "\nGid:"), &user->gid);
}

bool process_user_read(pid_t pid, struct process_user *user)
{
	AUTO_CLOSE int process = open_process(pid);
	AUTO_BUF struct buf status = { 0 };

	user->pid = pid;
	return read_status(process, &status, user);
}

static void read_groups_and_capabilities(struct file_rights *rights,
					 int process)
{
	AUTO_BUF struct buf status = { 0 };
	struct process_user now;
	const char *field;
	char *end;

	if (!read_status(process, &status, &now) ||
	    now.uid != rights->user.uid || now.gid != rights->user.gid)
		return;
	for (field = status_field(&status, "\nGroups:");; field = end) {
		gid_t group = (gid_t)strtoul(field, &end, 10);

		if (end == field)
			break;
		vec_push(&rights->user.groups, group);
	}
	field = status_field(&status, "\nCapEff:");
	rights->knows_groups = *field;
	/* Another user may have gained the capability by an exec since. */
	rights->reads_any_file = rights->user.uid == 0 &&
				 strtoull(field, NULL, 16) & READS_ANY_FILE &&
				 shares_user_namespace(process);
}

static void describe_user(struct file_rights *rights,
			  const struct process_user *user, int root)
{
	AUTO_CLOSE int process = open_process(user->pid);
	struct stat given, its_own;

	if (!fstatat(process, "root", &its_own, 0) &&
	    (fstat(root, &given) || !file_is_same(&given, &its_own)))
		user = &PROCESS_USER_ANYONE;
	rights->user.uid = user->uid;
	rights->user.gid = user->gid;
	if (user->pid)
		read_groups_and_capabilities(rights, process);
}

/* A call with an invalid id changes nothing, and returns the present one. */
static void get_ids(struct thread_ids *ids)
{
	int count = getgroups(0, NULL);

	ids->uid = (uid_t)setfsuid((uid_t)-1);
	ids->gid = (gid_t)setfsgid((gid_t)-1);
	for (int i = 0; i < count; i++)
		vec_push(&ids->groups, 0);
	if (count > 0 && getgroups(count, ids->groups.items) != count)
		abort();
}

static bool set_groups(const struct thread_ids *ids)
{
	return !syscall(SETGROUPS, ids->groups.count, ids->groups.items);
}

static bool set_file_ids(const struct thread_ids *ids)
{
	setfsgid(ids->gid);
	setfsuid(ids->uid);
	return (gid_t)setfsgid((gid_t)-1) == ids->gid &&
	       (uid_t)setfsuid((uid_t)-1) == ids->uid;
}

static bool lower_capabilities(const struct file_rights *rights)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	memcpy(sets, rights->own_sets, sizeof(sets));
	sets[0].effective &= rights->reads_any_file ? READS_ANY_FILE : 0;
	sets[1].effective = 0;
	return privileges_call(SYS_capset, sets);
}

/*
 * A change of ids turns core dumps off for the whole process. They stay off
 * while any thread would write the core as another user.
 */
static void count_changed_thread(bool is_changed)
{
	LOCKED(&dumpable_lock);

	if (is_changed && !nr_changed_threads++)
		was_dumpable = prctl(PR_GET_DUMPABLE, 0, 0, 0, 0) == 1;
	if (!is_changed && !--nr_changed_threads && was_dumpable)
		prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
}

struct file_rights *file_rights_enter(const struct process_user *user, int root)
{
	struct file_rights *rights = xcalloc(1, sizeof(*rights));

	describe_user(rights, user, root);
	get_ids(&rights->own);
	if (!privileges_call(SYS_capget, rights->own_sets))
		return rights;
	/* A user's own reader needs no change, and can make none. */
	if (rights->own.uid == rights->user.uid &&
	    !rights->own_sets[0].effective) {
		rights->kernel_decides = rights->knows_groups = true;
		return rights;
	}
	if (!set_groups(&rights->user))
		return rights;
	rights->changed_ids = true;
	count_changed_thread(true);
	rights->kernel_decides = set_file_ids(&rights->user) &&
				 lower_capabilities(rights);
	return rights;
}

void file_rights_leave(struct file_rights *rights)
{
	if (!rights)
		return;
	if (rights->changed_ids) {
		/* Only a lack of memory fails, and no file is safe to make then. */
		if (!set_file_ids(&rights->own) ||
		    !privileges_call(SYS_capset, rights->own_sets) ||
		    !set_groups(&rights->own))
			abort();
		count_changed_thread(false);
	}
	vec_free(&rights->user.groups);
	vec_free(&rights->own.groups);
	free(rights);
}

/*
 * With another user's ids, a thread may enter only its own folder of /proc
 * before Linux 3.12, and only its process's from then until 4.4.
 */
static void fd_path(int fd, bool by_thread, char path[FD_PATH_SIZE])
{
	if (by_thread)
		snprintf(path, FD_PATH_SIZE, "/proc/self/task/%ld/fd/%d",
			 syscall(SYS_gettid), fd);
	else
		snprintf(path, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
}

int file_rights_reopen(int handle, int flags)
{
	char path[FD_PATH_SIZE];
	int fd;

	fd_path(handle, false, path);
	fd = open(path, flags);
	if (fd >= 0 || errno != EACCES)
		return fd;
	fd_path(handle, true, path);
	return open(path, flags);
}

static bool may_have_acl(int handle)
{
	char path[FD_PATH_SIZE];

	for (int by_thread = 0; by_thread < 2; by_thread++) {
		fd_path(handle, by_thread, path);
		if (getxattr(path, "system.posix_acl_access", NULL, 0) >= 0)
			return true;
		if (errno == ENODATA || errno == EOPNOTSUPP)
			return false;
	}
	return true;
}

/* A group can be denied what others may do, so both sets of bits must agree. */
static bool is_allowed_in_any_group(const struct thread_ids *user, int handle,
				    const struct stat *status)
{
	mode_t mode = status->st_mode;
	mode_t wanted = S_ISDIR(mode) ? S_IXOTH : S_IROTH;

	if (status->st_uid == user->uid)
		return mode >> 6 & wanted;
	return mode >> 3 & wanted &&
	       (status->st_gid == user->gid || mode & wanted) &&
	       !may_have_acl(handle);
}

/* The rule of fs.protected_symlinks, against links planted in /tmp. */
static bool may_follow(uid_t uid, int parent, const struct stat *link)
{
	const mode_t shared = S_ISVTX | S_IWOTH;
	struct stat folder;

	if (link->st_uid == uid)
		return true;
	return !fstat(parent, &folder) &&
	       ((folder.st_mode & shared) != shared ||
		folder.st_uid == link->st_uid);
}

bool file_rights_allow(const struct file_rights *rights, int parent, int handle,
		       const struct stat *status)
{
	if (S_ISLNK(status->st_mode))
		return may_follow(rights->user.uid, parent, status);
	return rights->reads_any_file ||
	       (rights->kernel_decides && rights->knows_groups) ||
	       is_allowed_in_any_group(&rights->user, handle, status);
}
