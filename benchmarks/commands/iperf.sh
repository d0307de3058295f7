#!/bin/sh
# A fixed number of bytes, so that a slower kernel takes longer.
iperf3 --client 192.0.2.2 --bytes 16M
