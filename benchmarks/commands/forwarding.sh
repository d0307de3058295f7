#!/bin/sh -e
# Sends 5,000 datagrams through a router in another namespace.
ip netns add router
ip link add near up type veth peer name lan netns router
ip address add 192.0.2.2/24 dev near
ip route add default via 192.0.2.1
ip -n router -batch - <<END
link add wan up type dummy
link set lan up
address add 192.0.2.1/24 dev lan
route add default dev wan
END
ip netns exec router sysctl -qw net.ipv4.ip_forward=1
bash -c 'dd if=/dev/zero bs=64 count=5000 >/dev/udp/198.51.100.1/9'
