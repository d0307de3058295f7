#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing, after naming them.
# Usage: install-packages.sh run|demo|test|test-extra
# MORE_PACKAGES may name others.
set -eu

packages="git make gcc libc6-dev binutils ccache flex bison bc perl libelf-dev libssl-dev
	qemu-system-x86 bubblewrap python3 python3-venv ca-certificates xz-utils bzip2 iproute2 procps
	${MORE_PACKAGES:-}"
case ${1:-} in
run) ;;
demo) packages="$packages linux-source" ;;
test | test-extra) packages="$packages linux-source shellcheck busybox-static kmod chromium
	lava-dispatcher valgrind git-email libmailtools-perl iperf3 nftables" ;;
*)
	echo "usage: $0 run|demo|test|test-extra" >&2
	exit 2
	;;
esac
# These start services when they are installed, so they are for a container that forbids it.
# Elsewhere the tests use those that are there.
if grep -qsx 'exit 101' /usr/sbin/policy-rc.d; then
	case $1 in
	test) packages="$packages redis-server nginx-light distcc icecc" ;;
	test-extra) packages="$packages lava-server postgresql" ;;
	esac
fi

if ! command -v apt-get >/dev/null; then
	echo "This is not Debian or Ubuntu. Install the counterparts of: $packages" >&2
	exit 0
fi

present() {
	case $1 in
	linux-source) ls /usr/src/linux-source-*.tar.* >/dev/null 2>&1 ;;
	# Ubuntu's is a snap, and its CI images come with Chrome.
	chromium) command -v chromium >/dev/null || command -v google-chrome >/dev/null ;;
	*) dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed' ;;
	esac
}

offered() {
	apt-cache show "$1" 2>/dev/null | grep -q '^Filename:'
}

# Debian 13 has no LAVA, and the tests that need it are then skipped.
find_missing() {
	missing=
	for package in $packages; do
		present "$package" && continue
		[ "${package%-*}" = lava ] && offered make && ! offered "$package" && continue
		missing="$missing $package"
	done
	[ -n "$missing" ] || exit 0
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

find_missing
echo "Updating the package lists"
as_root apt-get -qq update
find_missing
echo "Installing system packages:$missing"
# shellcheck disable=SC2086 # one word for each package
as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install $missing >/dev/null
