/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DSOs: the binaries that sampled code lies in, by identity and by id. */
#ifndef EHPROF_DSO_DSO_TABLE_H
#define EHPROF_DSO_DSO_TABLE_H

#include "core/deferred_work.h"
#include "core/mem_account.h"
#include "core/ring.h"
#include "core/task_filter.h"
#include "ehprof/interp_layout.h"
#include "ehprof/unwind/unwinder.h"

#include <linux/rculist.h>

#define EHPROF_VDSO_PAGES 8
#define EHPROF_BUCKET_BITS 10
#define EHPROF_NOTE_BITS 8
/* A file's DSOs share a bucket, which a user could otherwise make long. */
#define EHPROF_MAX_DSOS_PER_FILE 16

/* The task in which a mapping was seen. The reader opens files as its user. */
struct ehprof_owner {
	u32 pid, uid, gid;
	enum ehprof_isa isa;
};

struct ehprof_identity {
	const void *where; /* a root or a vDSO's page; for comparison only */
	unsigned long inode;
	u64 size, ctime_ns;
	u32 generation;
	u32 kind; /* enum ehprof_dso_kind */

	/* A mapping of the file, which tells the libraries of an archive apart. */
	unsigned long first_page, end_page;
	unsigned long base_page; /* where the file's start would lie */
	u32 protection;
};

/*
 * Whether a DSO's file is kept reachable for the reader:
 *
 *   NONE   -> WANTED  A sample hit it. The CPU that makes this change takes a
 *                     reference in @file, which the worker turns into @path.
 *   WANTED -> IDLE    At each sweep, once a second.
 *   IDLE   -> WANTED  Another sample hit it. The reference is still held.
 *   IDLE   -> NONE    No sample came for a while. The sweeper drops @path, so
 *                     that umount can succeed.
 */
enum ehprof_file_ref {
	EHPROF_FILE_REF_NONE,
	EHPROF_FILE_REF_IDLE,
	EHPROF_FILE_REF_WANTED,
};

struct ehprof_dso {
	/* Fixed while it is in a bucket. */
	struct hlist_node link;
	struct ehprof_identity identity;
	u32 id, device;
	struct ehprof_owner owner;
	u64 mtime_ns;
	unsigned int links;

	struct hlist_head tables; /* under the mutex, or RCU */
	unsigned int nr_tables;
	struct ehprof_interp_layout *layout; /* set once, under the mutex */

	atomic_t file_ref; /* enum ehprof_file_ref */
	struct file *file;

	/* Under the mutex. */
	bool announced, opened;
	unsigned long wanted_at; /* in jiffies */
	struct path path;
	struct page *pages[EHPROF_VDSO_PAGES]; /* of a vDSO; never freed */
};

/*
 * The states of a slot:
 *
 *   free     -> live      A sample found a new DSO: @used and @live are set.
 *   live     -> released  The reader is done with it: it leaves its bucket and
 *                         @live is cleared. An unwind may still be using it.
 *   released -> free      The sweeper has waited for a grace period, and has
 *                         freed what the DSO owns: @used is cleared.
 */
struct ehprof_dso_store {
	u64 multipliers[4]; /* of the hash; random */
	struct hlist_head buckets[1 << EHPROF_BUCKET_BITS];
	/* A bit for each slot. */
	DECLARE_BITMAP(used, EHPROF_MAX_DSOS);
	DECLARE_BITMAP(live, EHPROF_MAX_DSOS);
	DECLARE_BITMAP(pending, EHPROF_MAX_DSOS); /* for the worker */
	DECLARE_BITMAP(with_path, EHPROF_MAX_DSOS);
	u32 uids[EHPROF_MAX_DSOS];
	/*
	 * Where address spaces have an interpreter. CPUs race for these. A torn or stale
	 * one leads to bytes that are no frames, as a process can arrange for itself.
	 */
	struct ehprof_interp_note {
		unsigned long key, id, anchor;
	} notes[1 << EHPROF_NOTE_BITS];
	struct ehprof_dso slots[EHPROF_MAX_DSOS];
};

struct ehprof_dso_table {
	struct ehprof_dso_store *store;
	struct ehprof_mem_account *mem;
	struct ehprof_deferred_work *work;
	const struct ehprof_task_filter *filter;
	struct ehprof_ring *reports; /* only the worker writes to it */

	/* Guards changes to the buckets and to @used, and these fields. */
	raw_spinlock_t lock;
	unsigned int count, next_slot;
	u32 counted_uid; /* if not 0, this user has @counted slots */
	unsigned int counted;
	unsigned int epoch; /* raised before an id is used a second time */
	unsigned long refused;

	/*
	 * Held to use a DSO by its id, and never across file system calls. It
	 * is taken before @lock.
	 */
	struct mutex mutex;
	struct list_head tables; /* oldest first */
	unsigned long tables_evicted;
	unsigned int nr_released;
};

static __always_inline void ehprof_identify(const struct inode *inode, u32 kind,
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

/* A FUSE server chooses its files' identities, but cannot aim at one bucket. */
static inline struct hlist_head *
ehprof_dso_bucket(struct ehprof_dso_store *store,
		  const struct ehprof_identity *identity)
{
	const u64 *by = store->multipliers;
	u64 sum =
		identity->inode * by[0] + identity->ctime_ns * by[1] +
		identity->size * by[2] +
		((unsigned long)identity->where ^ identity->generation) * by[3];

	return &store->buckets[sum >> (64 - EHPROF_BUCKET_BITS)];
}

/* The pieces of one library overlap, or keep the distance that they have in it. */
static inline bool ehprof_is_same_part(const struct ehprof_identity *one,
				       const struct ehprof_identity *other)
{
	return (one->first_page < other->end_page &&
		other->first_page < one->end_page) ||
	       one->base_page == other->base_page;
}

/* Under RCU, in any context but an NMI. Inlined, it keeps @identity in registers. */
static __always_inline struct ehprof_dso *
ehprof_dso_table_find(struct ehprof_dso_table *dsos,
		      const struct ehprof_identity *identity)
{
	struct ehprof_dso *dso;
	unsigned int parts = 0;

	ehprof_assert(rcu_read_lock_held());
	ehprof_assert(!in_nmi());
	hlist_for_each_entry_rcu(dso, ehprof_dso_bucket(dsos->store, identity),
				 link) {
		const struct ehprof_identity *known = &dso->identity;

		if (known->inode == identity->inode &&
		    known->kind == identity->kind &&
		    known->where == identity->where &&
		    known->ctime_ns == identity->ctime_ns &&
		    known->size == identity->size &&
		    known->generation == identity->generation &&
		    (ehprof_is_same_part(known, identity) ||
		     ++parts == EHPROF_MAX_DSOS_PER_FILE))
			return dso;
	}
	return NULL;
}

/* The caller has set the pointers to the other parts. */
int ehprof_dso_table_alloc(struct ehprof_dso_table *dsos);
/* Under RCU, in any context but an NMI. */
struct ehprof_dso *ehprof_dso_table_add(struct ehprof_dso_table *dsos,
					const struct ehprof_identity *identity,
					struct vm_area_struct *vma,
					struct file *file,
					struct ehprof_owner owner);
/* Under RCU. */
struct ehprof_owner ehprof_owner_of(const struct ehprof_dso_table *dsos,
				    struct task_struct *task,
				    enum ehprof_isa isa);
/* Takes the mutex and returns the DSO, or returns NULL without it. */
struct ehprof_dso *ehprof_dso_table_lock(struct ehprof_dso_table *dsos,
					 unsigned long id);
/* Hides a DSO from new samples, and leaves it for the sweeper to free. */
int ehprof_dso_release(struct ehprof_dso_table *dsos, unsigned long id);
/* The sweeper's job: waits for a grace period, and frees what was released. */
void ehprof_dso_release_reap(struct ehprof_dso_table *dsos);
/* Frees the whole table, once no sample, worker or sweeper can be running. */
void ehprof_dso_release_all(struct ehprof_dso_table *dsos);

/* dso_file.c keeps a DSO's file reachable, and opens it for the reader. */
void ehprof_dso_file_want(struct ehprof_dso_table *dsos, struct ehprof_dso *dso,
			  struct file *file);

/* Keeps @file, if any, within the reader's reach for a while. Under RCU. */
static inline void ehprof_dso_file_keep(struct ehprof_dso_table *dsos,
					struct ehprof_dso *dso,
					struct file *file)
{
	ehprof_assert(rcu_read_lock_held());
	if (atomic_read(&dso->file_ref) != EHPROF_FILE_REF_WANTED && file)
		ehprof_dso_file_want(dsos, dso, file);
}

/* The worker's job: turns files into paths, and announces new DSOs. */
void ehprof_dso_file_convert_refs(struct ehprof_dso_table *dsos);
/* The sweeper's job: drops idle paths. Returns true while some are left. */
bool ehprof_dso_file_expire(struct ehprof_dso_table *dsos);
/* Drops the references of a DSO that nothing else can reach. It may sleep. */
void ehprof_dso_file_drop(struct ehprof_dso *dso);

/* Serves DESCRIBE, OPEN, VERIFY and READ_VDSO. */
int ehprof_dso_file_serve(struct ehprof_dso_table *dsos, unsigned int command,
			  unsigned long id, void *request);

/* cfi_store.c holds what the reader uploads. */
/* Under RCU. Charges its work to @budget. */
bool ehprof_cfi_store_find(struct ehprof_dso *dso, u64 frame,
			   struct ehprof_table *table, s32 *budget);
int ehprof_cfi_store_upload(struct ehprof_dso_table *dsos,
			    const struct ehprof_upload *upload);
int ehprof_cfi_store_attach(struct ehprof_dso_table *dsos,
			    const struct ehprof_interp_layout *layout);
/* Under RCU. Notes where @mm has an interpreter and returns true, if @mapping is one. */
bool ehprof_note_interp(struct ehprof_dso_store *store, struct mm_struct *mm,
			const struct ehprof_exec_mapping *mapping);
/* Under RCU, but with no need of the mmap lock. NULL if nothing is noted. */
const struct ehprof_interp_layout *
ehprof_noted_interp(struct ehprof_dso_store *store, u64 *anchor);
/* Evicts tables until @size more bytes fit, if they can. It may sleep. */
void ehprof_cfi_store_make_room(struct ehprof_dso_table *dsos, size_t size);
/* Frees what it holds for a DSO that no unwind can reach. Needs the mutex. */
void ehprof_cfi_store_drop(struct ehprof_dso_table *dsos,
			   struct ehprof_dso *dso);

#endif
