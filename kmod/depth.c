// SPDX-License-Identifier: GPL-2.0-or-later
/* Measures the depth of the IPv6 table, which /proc does not report. */
#include "compat.h"

/* Walks the tree by its parent pointers, since it can be 128 levels deep. */
void kbench_fib6_depth(struct kbench_info *info)
{
	struct fib6_table *table = main_fib6_table();
	struct fib6_node *node, *from = NULL;
	u64 depth = 0;

	if (!table)
		return;
	lock_fib6_table(table);
	for (node = &table->tb6_root; node;) {
		struct fib6_node *left = rcu_dereference_raw(node->left);
		struct fib6_node *right = rcu_dereference_raw(node->right);
		struct fib6_node *parent = depth ? rcu_dereference_raw(node->parent) : NULL;
		struct fib6_node *child = from == left ? right : NULL;

		if (from == parent) {
			child = left ?: right;
			if (node->fn_flags & RTN_RTINFO) {
				info->fib6_prefixes++;
				info->fib6_depth_sum += depth;
				info->fib6_depth_max = max(info->fib6_depth_max, depth);
			}
		}
		from = node;
		node = child ?: parent;
		depth += child ? 1 : -1;
	}
	unlock_fib6_table(table);
}
