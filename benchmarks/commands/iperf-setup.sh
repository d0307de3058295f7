#!/bin/sh -e
# An iperf3 server in another namespace.
ip netns add far
ip link add near type veth peer name far netns far
ip address add 192.0.2.1/24 dev near
ip link set near up
ip -n far address add 192.0.2.2/24 dev far
ip -n far link set far up
ip netns exec far iperf3 --server --daemon
until ip netns exec far ss -ltn | grep -q 5201; do sleep 0.1; done
