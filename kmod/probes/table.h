/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The probes. Each has the file NAME.c here, and is named for the kernel's function that it times.
 * The pipeline reads this table too. By hand, a family's first probe is its default.
 *
 * The version names a series of results. Raise it with any edit that moves the probe's figures.
 * The last column guards it: the instructions that the probe itself runs for one operation, on
 * the distribution's kernel. A test fails when they move.
 *
 * The kind tells the pipeline what else the probe needs or can do:
 *	LOOKUP	nothing
 *	INPUT	its packets arrive at an interface
 *	SHARED	several CPUs may run it at once
 *	FORWARD	both, and the packets also leave by an interface. Every one of them is checked
 *	POLL	the same on one CPU, for a burst of packets at a time
 *
 *    name                     family  version  kind     instructions
 */
PROBE(fib_lookup,              4,      1,       LOOKUP,  21)
PROBE(fib_table_lookup,        4,      1,       LOOKUP,  10)
PROBE(ip_route_output_key,     4,      1,       LOOKUP,  9)
PROBE(ip6_route_output,        6,      1,       LOOKUP,  10)
PROBE(ip_route_input_noref,    4,      1,       INPUT,   14)
PROBE(ip6_route_input_lookup,  6,      1,       INPUT,   50)
PROBE(ip_forward,              4,      2,       FORWARD, 55)
PROBE(ip6_forward,             6,      2,       FORWARD, 55)
PROBE(inet_gro_receive,        4,      1,       POLL,    61)
PROBE(ipv6_gro_receive,        6,      1,       POLL,    61)
PROBE(ip_rt_put,               4,      1,       SHARED,  77)
PROBE(ip6_rt_put,              6,      1,       SHARED,  18)
