#!/usr/bin/env bash
# Runs a compiler command of Kbuild's with the common headers precompiled, where that is safe.
# Usage: pch.sh COMPILER ARGUMENT...    docs/builds.md has the rules.
#
# The headers are compiled on first use, into this script's folder. Nothing here notices when one
# changes, so the caller gives each make a new folder.
set -u

folder=${0%/*}
work=$folder/$$
command=("$@")
compiler=$1
shift

plainly() {
	exec "${command[@]}"
}

flags=() forced=() names=() source='' object='' record='' compiles='' own_flags=''
while (($#)); do
	case $1 in
	-DKBUILD_*=* | -D__KBUILD_*=*) names+=("${1#-D}") ;;
	-Wp,-MD,* | -Wp,-MMD,*) record=${1##*,} record_flag=${1%,*} ;;
	-include) forced+=("$1" "${2-}") && shift ;;
	-o) object=${2-} && shift ;;
	-c) compiles=yes ;;
	*.c) source=$1 ;;
	# Each set of flags needs its own copy of the headers, and these serve a few files at most.
	-D__KERNEL__) flags+=("$1") own_flags=follow ;;
	-I*) flags+=("$1") && [[ $own_flags ]] && plainly ;;
	-DDEBUG*) plainly ;;
	*) flags+=("$1") ;;
	esac
	shift
done
[[ $compiles && $object && $record && ${names[*]-} ]] || plainly
flags+=(-ftrack-macro-expansion=0) # only messages need it

headers=(linux/{kernel,module,slab,sched,fs,mm,device,interrupt,uaccess,seq_file,security}.h)
case $source in
# A lookup runs these, and a precompiled header can reorder instructions.
net/*fib* | net/*route* | net/*dst* | net/*nexthop* | net/*peer* | net/l3mdev/*) plainly ;;
mm/sl?b* | mm/page_alloc.c | kernel/rcu* | kernel/*spinlock* | kernel/softirq.c) plainly ;;
net/ipv6/addrconf_core.c | lib/percpu_counter.c | lib/rcuref.c | lib/siphash.c) plainly ;;
drivers/firmware/efi/libstub/*) plainly ;; # boot code
net/*) headers+=(linux/{netdevice,rtnetlink}.h net/{sock,ip,ipv6}.h) ;;
# Not all of arch/: its boot code and the vDSO are programs of their own.
arch/x86/kernel/* | arch/x86/mm/* | arch/x86/events/* | arch/x86/lib/*) ;;
block/* | crypto/* | drivers/* | fs/* | init/* | ipc/* | kernel/* | lib/* | mm/* | security/*) ;;
*) plainly ;;
esac

# Writes what must stand between the headers and the file's first line, and lists in $work.macros
# the macros by which the file might steer a header. Fails if the file starts with a header of its
# own, which could do the same.
preface() {
	local name
	for name in "${names[@]}"; do
		echo "#define ${name/=/ }"
	done
	awk -v macros="$work.macros" '
		BEGIN { printf "" >macros }
		!sub(/^[ \t]*#[ \t]*/, "") { next }
		/^include/ {
			if (!includes && !/^include[ \t]*</)
				exit
			includes++
			printf "%s", defined >macros
			defined = ""
		}
		/^(define|undef)/ {
			sub(/[^A-Za-z0-9_].*/, "", $2)
			# These only name messages, or steer headers that are made to be read again.
			if ($2 !~ /^(pr_fmt|dev_fmt|CREATE_TRACE_POINTS)$/)
				defined = defined $2 "\n"
			else if (!includes)
				print "#undef " $2
		}
		END { exit !includes }
	' "$source"
}

# Leaves $pch.gch, unless the headers do not compile by themselves in this tree.
precompile() {
	flock 9
	[[ -e $pch ]] && return
	{
		echo '#define KBUILD_MODNAME "kernel"'
		printf '#include <%s>\n' "${headers[@]}"
		echo '#undef KBUILD_MODNAME'
	} >"$pch"
	"$compiler" "${flags[@]}" "${forced[@]}" "$record_flag,$pch.d" -x c-header -o "$pch.new" "$pch" &&
		words "$pch.d" | grep -v ':$' >"$pch.read" &&
		mv "$pch.new" "$pch.gch"
} 9>"$pch.lock" 2>/dev/null

# The words of dependency records, once each, less the files in this folder.
words() {
	awk -v own="$folder/" '{
		for (i = 1; i <= NF; i++)
			if ($i != "\\" && index($i, own) != 1 && !seen[$i]++)
				print $i
	}' "$@"
}

steers_no_header() {
	[[ -s $work.macros ]] || return 0
	mapfile -t files <"$pch.read" || return
	grep -qwFf "$work.macros" "${files[@]}"
	(($? == 1))
}

preface >"$work.h" || plainly

# Warning flags vary from file to file, and leave no trace in a precompiled header.
key="$compiler${flags[*]/#-Wno-*/}${forced[*]}${headers[*]}"
key=$(md5sum <<<"${key// /}") || plainly
pch=$folder/${key%% *}.h
precompile
[[ -e $pch.gch ]] || plainly

# A name in the file may clash with one from a header that it never asked for. Whatever the
# failure, only the plain command's verdict counts.
if steers_no_header && "$compiler" "${flags[@]}" -Werror=invalid-pch -include "$pch" \
	-include "$work.h" "$record_flag,$record" -c -o "$object" "$source" 2>"$work.log"; then
	[[ -s $work.log ]] && cat "$work.log" >&2
else
	"${command[@]}" || exit
fi

# The precompiled headers decided the object, so make and ccache must learn of them. Old versions
# of fixdep crash on a space at the end.
set -o pipefail
words "$record" "$pch.read" | paste -sd ' ' >"$work.d" && mv "$work.d" "$record"
