#!/bin/sh -e
# Fails unless a marked packet follows its policy rule, and no other packet does.
ip link add wan up type dummy
ip address add 192.0.2.1/24 dev wan
ip route add default via 192.0.2.2
ip route add default via 192.0.2.3 table 7
ip rule add fwmark 7 table 7
for case in '7 192.0.2.3' '8 192.0.2.2'; do
	answer=$(ip route get 198.51.100.1 mark "${case% *}")
	echo "$answer" | grep -q "via ${case#* } " && continue
	echo "mark ${case% *} takes the wrong way: $(echo "$answer" | head -n 1)"
	exit 1
done
