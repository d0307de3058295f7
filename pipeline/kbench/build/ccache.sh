#!/bin/sh
# Stands in for ccache in a kernel's make. Usage: ccache COMPILER ARGUMENT...
#
# ccache and make know an object's inputs from the compiler's list of headers. That list lacks the
# files that the assembler reads, such as the compressed kernel, and those whose absence is tested.
# An object whose text may do either is compiled for real, and is made to depend on a stamp that
# kbench touches whenever such a file may have changed.

list='' previous='' cached=yes
for argument; do
	[ "$previous" = -MF ] && list=$argument
	case $argument in
	-Wp,-MD,* | -Wp,-MMD,*) list=${argument##*,} ;;
	*.S) cached= ;;
	esac
	previous=$argument
done
[ "$list" ] || exec "$@"

if [ "$cached" ]; then real_ccache "$@"; else "$@"; fi || exit

words=$(xargs -r -a "$list" grep -sohE --exclude='/usr/*' \
	'\.incbin|\.include[[:blank:]]*\\?"|__has_include' -- 2>/dev/null)
[ "$words" ] || exit 0
[ -z "$cached" ] || "$@" || exit
# The record may be copied with the tree, so the path is a relative one.
stamps=$(realpath -m --relative-to=. "${0%/bin/*}/stamps")
case $words in
*__has_include*) sed -i "\$s|\$| $stamps/contents $stamps/names|" "$list" ;;
*) sed -i "\$s|\$| $stamps/contents|" "$list" ;;
esac
