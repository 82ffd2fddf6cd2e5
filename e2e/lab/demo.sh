#!/bin/bash
# Runs a real two-node Open MPI job under ibwrap, in namespaces. Needs root.
#
#   demo.sh IBWRAP
set -euo pipefail
umask 022
lab=$(dirname "$0")
LAB_DIR=$(mktemp -d)
export LAB_DIR LAB_NODES=2 LAB_PREFIX=ibwrap-demo-$$
trap '"$lab/cluster.sh" down; rm -rf "$LAB_DIR"' EXIT
chmod 755 "$LAB_DIR"

echo "Starting two nodes in network namespaces, each with eth0 and ib0 but no RDMA adapter."
"$lab/cluster.sh" up
install "$1" "$LAB_DIR/bin/ibwrap"
mpicc.openmpi -O2 -o "$LAB_DIR/bin/ring" "$lab/ring.c"
chmod 755 "$LAB_DIR/bin/ring"

job=(ibwrap --require verbs mpirun -H "n1,n2" ring 200 5)
printf '\n$ %s\n' "${job[*]}"
status=0
"$lab/cluster.sh" exec n1 TERM="${TERM:-dumb}" "${job[@]}" || status=$?
printf '$ echo $?\n%d\n' $status
[ $status = 90 ]
