#!/bin/sh -e
# Gives an interface 500 addresses, and removes it.
ip link add lan up type dummy
for third in 1 2; do
	seq -f "address add 198.18.$third.%g/32 dev lan" 250 | ip -batch -
done
ip link delete lan
