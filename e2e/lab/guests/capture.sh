#!/bin/bash
# Prints what ibwrap reads of this guest, for tests to replay.
#
# A line of a file is printed as PATH:LINE, and a link as PATH -> TARGET.
set -eu
shopt -s nullglob

for link in /sys/class/{infiniband,net}/*/{device,master,lower_*}; do
	[ ! -L "$link" ] || links+=("$link")
done
for link in "${links[@]}" /sys/class/infiniband/*/device/driver; do
	cd -P "$link"
	echo "$link -> $PWD"
done

# Some of these cannot be read while an interface is down, and few interfaces have them all.
grep -sH '' /sys/class/infiniband/*/node_{type,desc} \
	/sys/class/infiniband/*/ports/*/{state,phys_state,rate,link_layer,gids/0} \
	/sys/class/infiniband/*/ports/*/counters/{port_{xmit,rcv}_{data,packets},unicast_xmit_packets} \
	/sys/class/infiniband_verbs/*/ibdev \
	/sys/class/net/*/{type,operstate,mtu,speed,ifindex,iflink,address,dev_port,mode,parent,pkey,bonding/mode} \
	/proc/net/{dev,route} /proc/uptime || true
grep -H ^IpExt /proc/net/netstat
grep -HE '^Ip6(In|Out)Octets' /proc/net/snmp6
grep -HE 'fstype nfs4? |^\s(opts|age|bytes|xprt):' /proc/self/mountstats || true
grep -Hx messages /proc/[0-9]*/comm 2>/dev/null || true
rdmadump
