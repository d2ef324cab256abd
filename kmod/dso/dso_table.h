/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Objects: the files that sampled code lies in, with their unwind data. */
#ifndef EHPROF_DSO_DSO_TABLE_H
#define EHPROF_DSO_DSO_TABLE_H

#include "compat/compat.h"

#include <linux/mutex.h>
#include <linux/path.h>

#include "ehprof/interp_layout.h"
#include "ehprof/unwind/unwinder.h"

#define EHPROF_IMAGE_PAGES 8
#define EHPROF_BUCKET_BITS 10

struct ehprof_capture;
struct ehprof_owner;

struct ehprof_identity {
	const void *where; /* a root or an image's page; for comparison only */
	unsigned long inode;
	u64 size, ctime_ns;
	u32 generation;
	u32 kind; /* enum ehprof_dso_kind */

	/* A mapping of the file, which tells the libraries of an archive apart. */
	unsigned long first_page, end_page;
	unsigned long base_page; /* where the file's start would lie */
	u32 protection;
};

enum ehprof_hold {
	EHPROF_HOLD_NONE,
	EHPROF_HOLD_IDLE, /* unwanted since the last sweep */
	EHPROF_HOLD_WANTED,
};

struct ehprof_dso {
	/* Fixed while it is in a bucket. */
	struct hlist_node link;
	struct ehprof_identity identity;
	u32 id;
	u32 pid, uid, gid, isa, device;
	u64 mtime_ns;
	unsigned int links;

	struct hlist_head tables; /* under the mutex, or RCU */
	unsigned int nr_tables;
	struct ehprof_interp_layout *script; /* set once, under the mutex */

	/* Whoever raises @hold from NONE leaves a reference in @file. */
	atomic_t hold;
	struct file *file;

	/* Under the mutex. */
	bool announced, opened;
	unsigned long wanted_at; /* in jiffies */
	struct path path;
	struct page *pages[EHPROF_IMAGE_PAGES]; /* of an image; never freed */
};

struct ehprof_dso_store {
	u64 multipliers[4]; /* of the hash; random */
	struct hlist_head buckets[1 << EHPROF_BUCKET_BITS];
	/* A bit for each slot. */
	DECLARE_BITMAP(used, EHPROF_MAX_DSOS);
	DECLARE_BITMAP(live, EHPROF_MAX_DSOS); /* used and not released */
	DECLARE_BITMAP(unsettled, EHPROF_MAX_DSOS); /* for the worker */
	DECLARE_BITMAP(with_path, EHPROF_MAX_DSOS);
	u32 uids[EHPROF_MAX_DSOS];
	struct ehprof_dso slots[EHPROF_MAX_DSOS];
};

struct ehprof_dso_table {
	struct ehprof_dso_store *store;

	/* Guards changes to the buckets and to @used, and these fields. */
	raw_spinlock_t lock;
	unsigned int count, next_slot;
	u32 counted_uid; /* if not 0, this user has @counted slots */
	unsigned int counted;
	unsigned int epoch; /* raised before an id is used a second time */
	unsigned long refused;

	/* Held to use an object by its id. Never held across file system calls. */
	struct mutex mutex;
	struct list_head tables; /* oldest first */
	unsigned long tables_evicted;
	unsigned int nr_released;
};

static inline void ehprof_identify(const struct inode *inode, u32 kind,
				   struct ehprof_identity *identity)
{
	identity->where = inode->i_sb->s_root;
	identity->inode = inode->i_ino;
	/* i_size_read() could spin on a writer that this interrupted. */
	identity->size = inode->i_size;
	identity->ctime_ns = ehprof_ctime_ns(inode);
	/* A later mount can reuse one of these addresses, but seldom both. */
	identity->generation = inode->i_generation ^ (unsigned long)inode->i_sb;
	identity->kind = kind;
	identity->first_page = identity->end_page = identity->base_page = 0;
	identity->protection = 0;
}

/* dso_table.c */
void ehprof_dso_table_init(struct ehprof_dso_table *objects);
int ehprof_dso_table_alloc(struct ehprof_capture *capture);
void ehprof_dso_table_destroy(struct ehprof_capture *capture);
/* These two run under RCU, in any context but an NMI. */
struct ehprof_dso *
ehprof_dso_table_find(struct ehprof_dso_table *objects,
		      const struct ehprof_identity *identity);
struct ehprof_dso *ehprof_dso_table_add(struct ehprof_capture *capture,
					const struct ehprof_identity *identity,
					struct vm_area_struct *vma,
					struct file *file,
					const struct ehprof_owner *owner);
/* Takes the mutex and returns the object, or returns NULL without it. */
struct ehprof_dso *ehprof_dso_table_lock(struct ehprof_dso_table *objects,
					 unsigned long id);
int ehprof_dso_table_release(struct ehprof_capture *capture, unsigned long id);
/* Frees what was released. Waits for a grace period. */
void ehprof_dso_table_reap(struct ehprof_capture *capture);

/* dso_file.c */
void ehprof_files_want(struct ehprof_capture *capture,
		       struct ehprof_dso *object, struct file *file);
void ehprof_files_settle(struct ehprof_capture *capture);
/* Returns true while there is more to expire. */
bool ehprof_files_expire(struct ehprof_capture *capture);
/* For an object that nothing else can reach. */
void ehprof_files_drop(struct ehprof_dso *object);
int ehprof_files_describe(struct ehprof_capture *capture,
			  struct ehprof_dso_info *info);
int ehprof_files_open(struct ehprof_capture *capture, unsigned long id);
int ehprof_files_verify(struct ehprof_capture *capture, u32 id,
			unsigned int fd);
int ehprof_files_read_image(struct ehprof_capture *capture,
			    const struct ehprof_buffer *buffer);

/* Keeps @file, if any, within the reader's reach for a while. Under RCU. */
static inline void ehprof_files_hold(struct ehprof_capture *capture,
				     struct ehprof_dso *object,
				     struct file *file)
{
	if (atomic_read(&object->hold) != EHPROF_HOLD_WANTED && file)
		ehprof_files_want(capture, object, file);
}

/* interp_stack.c */
int ehprof_interp_attach(struct ehprof_capture *capture,
			 const struct ehprof_interp_layout *script);
/* For an object that no walk can reach. */
void ehprof_interp_drop(struct ehprof_capture *capture,
			struct ehprof_dso *object);

/* cfi_store.c */
/* Under RCU. Charges its work to @budget. */
bool ehprof_tables_find(struct ehprof_dso *object, u64 frame,
			struct ehprof_table *table, s32 *budget);
int ehprof_tables_upload(struct ehprof_capture *capture,
			 const struct ehprof_upload *upload);
/* Evicts tables until @size more bytes fit under the cap, if they can. */
void ehprof_tables_make_room(struct ehprof_capture *capture, size_t size);
/* For an object that no walk can reach. Needs the mutex. */
void ehprof_tables_drop(struct ehprof_capture *capture,
			struct ehprof_dso *object);

#endif
