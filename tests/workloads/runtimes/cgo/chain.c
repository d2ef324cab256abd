// SPDX-License-Identifier: GPL-2.0-or-later
/* The C half of the cgo workload. */
void callback(void);
void c_outer(void);
void c_spin(void);

static volatile unsigned int sink;

void c_spin(void)
{
	for (unsigned int i = 0; i < 20000000; i++)
		sink += i;
}

static __attribute__((noinline)) void c_inner(void)
{
	callback();
	sink++;
}

void c_outer(void)
{
	c_inner();
	sink++;
}
