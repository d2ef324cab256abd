// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Every architecture that can raises an interrupt for an irq_work.
 *
 * Absent: arch_irq_work_has_interrupt
 */
bool probe(void);
bool probe(void)
{
	return arch_irq_work_has_interrupt();
}
