/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The part of QEMU's TCG plugin interface that kbench uses. Distributions ship no header for it.
 * All of this is the same from QEMU 7.2 to 10, but for qemu_plugin_insn_data().
 */
#ifndef KBENCH_QEMU_API_H
#define KBENCH_QEMU_API_H

#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

enum { CB_NO_REGS = 0, MEM_READ_WRITE = 3 };

typedef uint64_t plugin_id;
struct qemu_plugin_tb;
struct qemu_plugin_insn;

void qemu_plugin_reset(plugin_id id, void (*done)(plugin_id));
void qemu_plugin_register_atexit_cb(plugin_id id, void (*cb)(plugin_id, void *), void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id id,
					   void (*cb)(plugin_id, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn,
					    void (*cb)(unsigned int, void *), int flags,
					    void *data);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn *insn,
				      void (*cb)(unsigned int, uint32_t, uint64_t, void *),
				      int flags, int rw, void *data);

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);

/* Up to version 2 it returns the bytes and ignores the buffer. From 3 it fills the buffer. */
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn, void *buffer, size_t size);

/* Never called: their presence tells which version of the interface QEMU has. */
void qemu_plugin_scoreboard_new(void) __attribute__((weak));			/* 2, QEMU 9.0 */
void qemu_plugin_register_vcpu_tb_exec_cond_cb(void) __attribute__((weak));	/* 3, QEMU 9.1 */

#endif
