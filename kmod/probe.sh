#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Usage: probe.sh CC [FLAG...] SOURCE
#
# Compiles a probe. If the compiler finds fault with it, an empty probe takes its
# place, and the module's field "uncompiled" holds its name and the first errors.
set -u
export LC_ALL=C

for source; do :; done
case $source in
*probes/*.c) ;;
*) exec "$@" ;;
esac

messages=$("$@" 2>&1)
status=$?
[ -z "$messages" ] || printf '%s\n' "$messages" >&2
[ $status -eq 1 ] || exit $status

# A full disk or a killed compiler says nothing about the probe, and fails the build.
errors=$(printf '%s\n' "$messages" |
	grep -E '^[^:]+(:[0-9]+)+: (error: |fatal error: .*(No such file|file not found))' |
	head -n 3 | cut -c -500 | tr -cd ' -~\n' |
	sed 's,^[^:]*/,,; s/[\\"]/\\&/g; s/.*/"\\n&"/')
[ "$errors" ] || exit $status

name=$(basename "$source" .c)
echo "kbench: leaving out the probe $name, which does not compile" >&2
for argument; do
	shift
	case $argument in
	"$source") continue ;;
	# Keep the probe's own list of headers, since a change to one may mend it.
	-Wp,-MD,* | -Wp,-MMD,*) [ -s "${argument##*,}" ] && continue ;;
	esac
	set -- "$@" "$argument"
done
"$@" -x c - <<EOF
#include <linux/module.h>
#include "probe.h"
const struct kbench_operations ${name}_operations = {};
MODULE_INFO(uncompiled, "$name" $errors);
EOF
