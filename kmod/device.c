// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Loads the module and serves /dev/ehprof, each open of which is a capture. User memory
 * is copied with no lock held, since mmap() comes in with the caller's mmap lock.
 */
#include <linux/capability.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "arch/arch.h"
#include "capture.h"

/* A command's number holds its size. THREAD also uses the room of THREAD_STACK. */
#define REQUEST_BYTES 2048

static int device_open(struct inode *inode, struct file *file)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	file->private_data = ehprof_capture_new(file->f_cred);
	return file->private_data ? nonseekable_open(inode, file) : -ENOMEM;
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
	/* Pairs with add_ring() in cpu_state.c. */
	return smp_load_acquire(&capture->cpus.nr_rings);
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	const unsigned long stride = EHPROF_RING_STRIDE >> PAGE_SHIFT;
	struct ehprof_capture *capture = file->private_data;
	unsigned long index = vma->vm_pgoff / stride;

	if (vma->vm_pgoff % stride || index >= count_rings(capture))
		return -EINVAL;
	return ehprof_ring_map(capture->cpus.rings[index], vma);
}

static __poll_t device_poll(struct file *file, poll_table *table)
{
	struct ehprof_capture *capture = file->private_data;
	unsigned int i, count;

	poll_wait(file, &capture->work.readers, table);
	count = count_rings(capture);
	for (i = 0; i < count; i++)
		if (!ehprof_ring_is_empty(capture->cpus.rings[i]))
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
	if (ehprof_event_available(EHPROF_EVENT_OFF_CPU))
		info->features |= EHPROF_FEATURE_OFF_CPU;
	if (EHPROF_MAY_LOCK_MAPPINGS)
		info->features |= EHPROF_FEATURE_KERNEL_UNWIND;
	if (IS_ENABLED(CONFIG_TRACEPOINTS) || IS_ENABLED(CONFIG_SIGNALFD))
		info->features |= EHPROF_FEATURE_CRASHES;
	snprintf(info->version, sizeof(info->version), "%s", EHPROF_VERSION);
	return 0;
}

/* perf checks the caller's rights, and a reader drops them once it has opened. */
static int start_as_opener(struct ehprof_capture *capture)
{
	const struct cred *own = override_creds(capture->opener_cred);
	int err = ehprof_event_control_start(&capture->events);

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
		ehprof_event_control_stop(&capture->events);
	mutex_unlock(&capture->lock);
	return err;
}

static long serve(struct ehprof_capture *capture, unsigned int command,
		  unsigned long id, void *request)
{
	struct ehprof_dso_table *dsos = &capture->dsos;

	switch (command) {
	case EHPROF_IOC_INFO:
		return get_info(request);
	case EHPROF_IOC_KERNEL_NAME:
		ehprof_kernel_name(request);
		return 0;
	case EHPROF_IOC_KERNEL_ANCHOR:
		ehprof_kernel_anchor(request);
		return 0;
	case EHPROF_IOC_CONFIGURE:
		return control(capture, command, request);
	}
	/* Pairs with ehprof_capture_configure(). */
	if (!smp_load_acquire(&capture->configured))
		return -ENXIO;

	switch (command) {
	case EHPROF_IOC_START:
	case EHPROF_IOC_STOP:
		return control(capture, command, NULL);
	case EHPROF_IOC_STATS:
		ehprof_capture_stats(capture, request);
		return 0;
	case EHPROF_IOC_TAKE_WAIT:
		if (capture->config.event != EHPROF_EVENT_OFF_CPU)
			return -EINVAL;
		return capture->events.ops->take_wait(capture->events.data,
						      request);
	case EHPROF_IOC_DESCRIBE: /* each of these three starts with the id */
	case EHPROF_IOC_VERIFY:
	case EHPROF_IOC_READ_VDSO:
		return ehprof_dso_file_serve(dsos, command, *(u32 *)request,
					     request);
	case EHPROF_IOC_OPEN:
		return ehprof_dso_file_serve(dsos, command, id, NULL);
	case EHPROF_IOC_RELEASE:
		return ehprof_dso_release(dsos, id);
	case EHPROF_IOC_UPLOAD:
		return ehprof_cfi_store_upload(dsos, request);
	case EHPROF_IOC_ATTACH_INTERP:
		return ehprof_cfi_store_attach(dsos, request);
	case EHPROF_IOC_THREAD:
	case EHPROF_IOC_THREAD_STACK:
		return ehprof_thread_look(&capture->cpus.shared, request,
					  command == EHPROF_IOC_THREAD_STACK);
	case EHPROF_IOC_TARGETS:
		capture->filter.list = *(struct ehprof_targets *)request;
		return 0;
	default:
		return -ENOTTY;
	}
}

static long device_ioctl(struct file *file, unsigned int command,
			 unsigned long argument)
{
	void __user *where = (void __user *)argument;
	size_t size = _IOC_SIZE(command);
	void *request;
	long result = -EFAULT;

	if (_IOC_TYPE(command) != EHPROF_IOC_MAGIC || size > REQUEST_BYTES)
		return -ENOTTY;
	if (!size)
		return serve(file->private_data, command, argument, NULL);

	request = kzalloc(REQUEST_BYTES, GFP_KERNEL | __GFP_NOWARN);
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

	BUILD_BUG_ON(sizeof(struct ehprof_thread_stack) > REQUEST_BYTES);
	BUILD_BUG_ON(sizeof(struct ehprof_regs) !=
		     EHPROF_STACK_COPY_REGS_BYTES);
	ehprof_arch_load();
	err = ehprof_deferred_work_load();
	if (err)
		return err;
	err = ehprof_event_control_load();
	if (!err) {
		err = misc_register(&device);
		if (!err)
			return 0;
		ehprof_event_control_unload();
	}
	ehprof_deferred_work_unload();
	return err;
}

static void __exit ehprof_exit(void)
{
	/* An open file pins the module, so no capture is left. */
	misc_deregister(&device);
	ehprof_crash_unload();
	/* The hotplug callback and its work item may still be running. */
	ehprof_event_control_unload();
	/* Only a deferred mmput() may still be running. */
	ehprof_deferred_work_unload();
}

module_init(ehprof_init);
module_exit(ehprof_exit);

MODULE_DESCRIPTION("Sampling profiler that unwinds stacks with .eh_frame");
MODULE_LICENSE("GPL");
MODULE_VERSION(EHPROF_VERSION);
