// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * /dev/ehprof. User memory is copied with no lock held, since mmap() comes in
 * with the caller's mmap lock.
 */
#include "capture.h"

#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/kallsyms.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "arch/arch.h"
#include "events/event_control.h"
#include "sample/task_info.h"

static int device_open(struct inode *inode, struct file *file)
{
	struct ehprof_capture *capture;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	capture = ehprof_capture_new();
	if (!capture)
		return -ENOMEM;
	capture->opener_cred = file->f_cred;
	file->private_data = capture;
	return nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	ehprof_capture_free(file->private_data);
	return 0;
}

static unsigned int count_rings(struct ehprof_capture *capture)
{
	/* Pairs with ehprof_capture_configure(). */
	if (!smp_load_acquire(&capture->configured))
		return 0;
	/* Pairs with publish_ring(). */
	return smp_load_acquire(&capture->nr_rings);
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	const unsigned long stride = EHPROF_RING_STRIDE >> PAGE_SHIFT;
	struct ehprof_capture *capture = file->private_data;
	unsigned long index = vma->vm_pgoff / stride;

	if (vma->vm_pgoff % stride || index >= count_rings(capture))
		return -EINVAL;
	return ehprof_ring_map(capture->rings[index], vma);
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct ehprof_capture *capture = file->private_data;
	unsigned int i, count;

	poll_wait(file, &capture->readers, table);
	count = count_rings(capture);
	for (i = 0; i < count; i++)
		if (!ehprof_ring_is_empty(capture->rings[i]))
			return EPOLLIN | EPOLLRDNORM;
	return 0;
}

static int get_info(struct ehprof_info *info)
{
	info->abi_version = EHPROF_ABI_VERSION;
	if (EHPROF_HAS_KERNEL_STACKS)
		info->features |= EHPROF_FEATURE_KERNEL_STACKS;
	if (IS_ENABLED(CONFIG_KALLSYMS))
		info->features |= EHPROF_FEATURE_KERNEL_NAMES;
	if (ehprof_source_exists(EHPROF_EVENT_OFF_CPU))
		info->features |= EHPROF_FEATURE_OFF_CPU;
	if (EHPROF_MAY_LOCK_MAPPINGS)
		info->features |= EHPROF_FEATURE_KERNEL_UNWIND;
	snprintf(info->version, sizeof(info->version), "%s", EHPROF_VERSION);
	return 0;
}

static int name_address(struct ehprof_kernel_name *request)
{
	char *text = kzalloc(KSYM_SYMBOL_LEN, GFP_KERNEL | __GFP_NOWARN);

	if (!text)
		return -ENOMEM;
	if (request->address == (unsigned long)request->address)
		sprint_symbol(text, request->address);
	memset(request->name, 0, sizeof(request->name));
	if (strncmp(text, "0x", 2))
		memcpy(request->name, text,
		       strnlen(text, sizeof(request->name) - 1));
	kfree(text);
	return 0;
}

/* perf checks the caller's rights, and a reader drops them once it has opened. */
static int start_as_opener(struct ehprof_capture *capture)
{
	const struct cred *own = override_creds(capture->opener_cred);
	int err = ehprof_sampler_start(capture);

	revert_creds(own);
	return err;
}

static int control(struct ehprof_capture *capture, unsigned int command,
		   const struct ehprof_config *config)
{
	int err = 0;

	if (mutex_lock_killable(&capture->lock))
		return -EINTR;
	if (command == EHPROF_IOC_CONFIGURE)
		err = ehprof_capture_configure(capture, config);
	else if (command == EHPROF_IOC_START)
		err = start_as_opener(capture);
	else
		ehprof_sampler_stop(capture);
	mutex_unlock(&capture->lock);
	return err;
}

union request {
	struct ehprof_info info;
	struct ehprof_config config;
	struct ehprof_stats stats;
	struct ehprof_dso_info object;
	struct ehprof_buffer buffer;
	struct ehprof_upload upload;
	struct ehprof_interp_layout script;
	struct ehprof_kernel_name name;
	struct ehprof_kernel_anchor anchor;
	struct ehprof_task_cgroups cgroups;
};

static long serve(struct ehprof_capture *capture, unsigned int command,
		  unsigned long id, union request *request)
{
	switch (command) {
	case EHPROF_IOC_INFO:
		return get_info(&request->info);
	case EHPROF_IOC_KERNEL_NAME:
		return name_address(&request->name);
	case EHPROF_IOC_KERNEL_ANCHOR:
		request->anchor.address = (unsigned long)schedule;
		return 0;
	case EHPROF_IOC_TASK_CGROUPS:
		return ehprof_task_cgroups(&request->cgroups);
	case EHPROF_IOC_CONFIGURE:
		return control(capture, command, &request->config);
	}
	/* Pairs with ehprof_capture_configure(). */
	if (!smp_load_acquire(&capture->configured))
		return -ENXIO;

	switch (command) {
	case EHPROF_IOC_START:
	case EHPROF_IOC_STOP:
		return control(capture, command, NULL);
	case EHPROF_IOC_STATS:
		ehprof_capture_stats(capture, &request->stats);
		return 0;
	case EHPROF_IOC_DESCRIBE:
		return ehprof_files_describe(capture, &request->object);
	case EHPROF_IOC_OPEN:
		return ehprof_files_open(capture, id);
	case EHPROF_IOC_RELEASE:
		return ehprof_dso_table_release(capture, id);
	case EHPROF_IOC_VERIFY:
		return ehprof_files_verify(capture, request->buffer.id,
					   request->buffer.size);
	case EHPROF_IOC_READ_VDSO:
		return ehprof_files_read_image(capture, &request->buffer);
	case EHPROF_IOC_UPLOAD:
		return ehprof_tables_upload(capture, &request->upload);
	case EHPROF_IOC_ATTACH_INTERP:
		return ehprof_interp_attach(capture, &request->script);
	default:
		return -ENOTTY;
	}
}

static long device_ioctl(struct file *file, unsigned int command,
			 unsigned long argument)
{
	void __user *where = (void __user *)argument;
	size_t size = _IOC_SIZE(command);
	union request *request;
	long result = -EFAULT;

	if (_IOC_TYPE(command) != EHPROF_IOC_MAGIC || size > sizeof(*request))
		return -ENOTTY;
	if (!size)
		return serve(file->private_data, command, argument, NULL);

	request = kzalloc(sizeof(*request), GFP_KERNEL | __GFP_NOWARN);
	if (!request)
		return -ENOMEM;
	if (!(_IOC_DIR(command) & _IOC_WRITE) ||
	    !copy_from_user(request, where, size))
		result = serve(file->private_data, command, 0, request);
	if (result >= 0 && _IOC_DIR(command) & _IOC_READ &&
	    copy_to_user(where, request, size))
		result = -EFAULT;
	kfree(request);
	return result;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.mmap = device_mmap,
	.poll = device_poll,
	.unlocked_ioctl = device_ioctl,
	/* On every supported CPU, a 32-bit pointer only needs zero extension. */
	.compat_ioctl = device_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "ehprof",
	.fops = &operations,
	.mode = 0600,
};

static int __init ehprof_init(void)
{
	int err;

	BUILD_BUG_ON(sizeof(struct ehprof_regs) !=
		     EHPROF_STACK_COPY_REGS_BYTES);
	err = ehprof_workers_init();
	if (err)
		return err;
	err = ehprof_sampler_init();
	if (err)
		goto stop_workers;
	err = misc_register(&device);
	if (err)
		goto stop_sampler;
	return 0;

stop_sampler:
	ehprof_sampler_exit();
stop_workers:
	ehprof_workers_exit();
	return err;
}

static void __exit ehprof_exit(void)
{
	misc_deregister(&device);
	ehprof_sampler_exit();
	ehprof_workers_exit();
}

module_init(ehprof_init);
module_exit(ehprof_exit);

MODULE_DESCRIPTION("Sampling profiler that unwinds stacks with .eh_frame");
MODULE_LICENSE("GPL");
MODULE_VERSION(EHPROF_VERSION);
