# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh
# The probes that only ask what the kernel exports: a name, then the symbols.

# CPU hotplug is a state machine, not a notifier chain.
exports cpuhp __cpuhp_setup_state

# A file under an overlay keeps the overlay's path apart.
exports file_user_path backing_file_user_path

# A file can be reused at once, so the kernel has a function to take it safely.
exports get_file_rcu get_file_rcu

# An hrtimer gets its callback when it is set up.
exports hrtimer_setup hrtimer_setup

# Reading kernel memory that may be absent has its present name.
exports kernel_nofault copy_from_kernel_nofault

# A page can be read at the cache colour that its process sees.
exports mips_copy_from_user_page copy_from_user_page

# The monotonic clock can be read without a retry loop.
exports mono_fast_clock ktime_get_mono_fast_ns

# Kernel stacks come in a plain array.
exports stack_trace_save stack_trace_save

# Code with preemption off has a grace period of its own.
exports synchronize_sched synchronize_sched

# Tracepoints are hooked by address, not by name.
exports tracepoint_list for_each_kernel_tracepoint

# The x86 unwinder goes a frame at a time.
exports x86_unwind_start __unwind_start unwind_next_frame
