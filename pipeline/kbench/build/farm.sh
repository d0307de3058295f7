#!/bin/sh
# Hands one compiler command to distcc or icecc, and runs it here if that gives no sound object.
# Usage: farm.sh COMPILER ARGUMENT...    farm.py sets the FARM_ variables, and reads the tally.
#
# An object does not show which assembler made it. So a server only writes assembly, and this host
# assembles it. The exception is an assembler that is part of the compiler, as clang's is.
set -u

folder=${0%/*}
work=$folder/$$
# --jobs is set for the farm, so only as many compilers as this host has CPUs may run here.
slot=$folder/slot$(($$ % FARM_CPUS))

here() {
	exec flock "$slot" "$@"
}

tally() {
	echo "$1" >>"$folder/tally"
}

give_up() {
	tally "here: $1"
	echo "here: $1" >"$folder/given-up"
}

# From what gcc -v prints: the checksum of cc1, and the options that shape its code.
fingerprint() {
	grep '^Compiler executable checksum' "$1"
	grep -e ' -fpreprocessed .* -version ' "$1" | tr ' ' '\n' | grep -E '^(-[fmOp]|[^/]*=)'
}

# gcc's version does not tell two builds of it apart, nor a wrapper that adds options.
# icecream needs no such check, since it sends this host's compiler along.
same_compiler() {
	grep -qaF "$FARM_IDENT" "$output" || return
	[ "$verbose" ] || return 0
	"$@" -v -S -x cpp-output /dev/null -o /dev/null 2>"$work.local"
	[ "$(fingerprint "$work.local")" = "$(fingerprint "$work.errors")" ]
}

# Why the client compiled here of its own accord. Nothing if it did not.
kept_here() {
	if grep -qF ' exec on localhost: ' "$work.log"; then
		echo "distcc chose localhost"
	elif grep -q 'no local daemon' "$work.log"; then
		echo "iceccd does not run on this host"
	elif grep -qE 'building_local|building myself|(recompiling|building) locally' "$work.log"; then
		echo "icecream gave them to no other machine"
	fi
}

make_object() {
	case $output in
	*.s) "$@" -c "$output" -o "$object" ;;
	*) mv "$output" "$object" ;;
	esac
}

failure() {
	cause=$(cat "$work.log" "$work.errors" | sed -n 's/.*ERROR: //p')
	case $cause in
	*"provided no answer"*)
		echo "a server turned the job down: it must --allow this host, and list $1 in DISTCC_CMDLIST"
		;;
	"compile "*) echo "a server failed a compile that works here" ;;
	"failed to distribute"*) echo "no server was left" ;;
	*) echo "${cause:-$(grep -i error "$work.errors")}" | head -n 1 ;;
	esac
}

object='' source='' compiles='' previous='' assembler=$FARM_ASSEMBLER target=''
for argument; do
	[ "$previous" = -o ] && object=$argument
	case $argument in
	-c) compiles=yes ;;
	*.c)
		[ "$source" ] && here "$@"
		source=$argument
		;;
	-MD | -MMD) target=${target:-needed} ;;
	-M[TQ]*) target=given ;;
	-no-integrated-as | -fno-integrated-as) assembler=separate ;;
	# Debug information would tell of the other machine. Without its name, a compiler is unknown.
	-g | -g[1-3a-z]* | -fno-ident) here "$@" ;;
	# Preprocessing moves the columns that a sanitizer records, and a plugin is a file of this host.
	-fsanitize=* | -fplugin=*) here "$@" ;;
	esac
	previous=$argument
done
case $compiles:$source:$object in
yes:*.c:*.o) ;;
*) exec "$@" ;; # a probe, a link or assembly
esac
[ "${1##*/}" = "$FARM_CC" ] || here "$@"  # a tool for this host, by another compiler
grep -qsF .incbin "$source" && here "$@"  # the assembler reads a file of this host
if [ -e "$folder/given-up" ]; then
	cat "$folder/given-up" >>"$folder/tally"
	here "$@"
fi

# Keep only the compiler and its options.
for argument; do
	shift
	case $argument in
	-c | -o | "$source" | "$object") ;;
	*) set -- "$@" "$argument" ;;
	esac
done
[ "$target" = needed ] && set -- "$@" -MQ "$object"

stage=-c output=$work.o verbose=''
[ "$assembler" = separate ] && stage=-S output=$work.s
[ "$FARM_ASSEMBLER" = separate ] && [ "${FARM_PROGRAM##*/}" = distcc ] && verbose=-v
# A commit's own error must not set a server aside. Once a server has been at fault, errors may.
[ -e "$folder/server-failed" ] || export DISTCC_SKIP_LOCAL_RETRY=1
: >"$work.log"
DISTCC_FALLBACK=0 DISTCC_LOG=$work.log \
	ICECC_REMOTE_CPP=0 ICECC_DEBUG=debug ICECC_LOGFILE=$work.log \
	timeout --foreground -k 1 "$FARM_TIMEOUT" \
	"$FARM_PROGRAM" "$@" $verbose $stage "$source" -o "$output" 2>"$work.errors"
status=$?
why=$(kept_here)
if [ $status = 124 ] || [ $status = 137 ]; then
	give_up "a compile took over $FARM_TIMEOUT s"
elif [ $status != 0 ]; then
	# Only the local compiler may find fault with a commit.
	flock "$slot" "$@" -c "$source" -o "$object" || exit
	: >"$folder/server-failed"
	tally "here: $(failure "$1")"
	exit 0
elif [ -z "$why" ] && ! same_compiler "$@"; then
	give_up "a server has another compiler than $FARM_IDENT, or another build of it"
elif make_object "$@" 2>>"$work.errors"; then
	grep -iE ': (warning|note): ' "$work.errors" >&2
	tally "${why:+here: }${why:-there}"
	rm -f "$work".*
	exit 0
else
	tally "here: a server's output did not assemble"
fi
here "$@" -c "$source" -o "$object"
