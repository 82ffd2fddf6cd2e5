#!/bin/bash
# Storage between the two guests. Root runs it in a guest, where it is
# on PATH. Each guest can be a server and a client at once.
#
#   storage.sh up [KIND]      export from the other guest, and attach here
#   storage.sh down [KIND]    undo that
#   storage.sh export|unexport|attach|detach [KIND]    one step, on this guest
#
# KIND is nvme or nfs, over RDMA; the default is both. nfs_tcp is NFS by TCP on the
# adapter's interface. Once attached, any user can read and write these. Use
# O_DIRECT, or the page cache keeps the traffic off the wire.
#
#   /dev/remote-nvme   an NVMe-oF namespace of 64 MiB, in the other guest's RAM
#   /mnt/nfs           an NFS directory of 128 MiB, in the other guest's RAM
set -euo pipefail

self=${HOSTNAME#node}
peer=$((3 - self))
nvme_port=4420
nfs_port=20049
target=/sys/kernel/config/nvmet
subsystem=$target/subsystems/node$self

# These modules are loaded on demand, which keeps the boot short.
load() { modprobe -a "$@"; }

export_nvme() {
	load configfs loop nvmet_rdma
	mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
	truncate -s 64M /dev/shm/namespace
	mkdir "$subsystem" "$subsystem/namespaces/1" $target/ports/1
	echo 1 >"$subsystem/attr_allow_any_host"
	losetup --find --show /dev/shm/namespace >"$subsystem/namespaces/1/device_path"
	echo 1 >"$subsystem/namespaces/1/enable"
	echo rdma >$target/ports/1/addr_trtype
	echo ipv4 >$target/ports/1/addr_adrfam
	echo "10.1.0.$self" >$target/ports/1/addr_traddr
	echo $nvme_port >$target/ports/1/addr_trsvcid
	ln -s "$subsystem" $target/ports/1/subsystems/
}

unexport_nvme() {
	local loop_device
	loop_device=$(<"$subsystem/namespaces/1/device_path")
	rm "$target/ports/1/subsystems/node$self"
	rmdir $target/ports/1 "$subsystem/namespaces/1" "$subsystem"
	losetup --detach "$loop_device"
	rm /dev/shm/namespace
}

attach_nvme() {
	local device
	load nvme_rdma
	nvme connect --transport rdma --traddr "10.1.0.$peer" --trsvcid $nvme_port \
		--nqn "node$peer" --hostnqn "nqn.2014-08.org.example:node$self"
	# The kernel scans for namespaces after the connection is made.
	for _ in {1..300}; do
		if device=$(compgen -G '/dev/nvme*n1'); then
			chmod 666 "$device"
			ln -s "$device" /dev/remote-nvme
			return
		fi
		sleep 0.1
	done
	echo "no NVMe namespace appeared" >&2
	return 1
}

detach_nvme() {
	rm /dev/remote-nvme
	nvme disconnect --nqn "node$peer" >/dev/null
}

export_nfs() {
	load nfsd rpcrdma
	mkdir -p /srv/nfs /var/lib/nfs/v4recovery
	touch /var/lib/nfs/etab
	mount -t tmpfs -o size=128M,mode=1777 none /srv/nfs
	mountpoint -q /proc/fs/nfsd || mount -t nfsd none /proc/fs/nfsd
	exportfs -i -o rw,fsid=0,insecure,no_subtree_check "10.1.0.$peer:/srv/nfs"
	# The kernel asks mountd who may use an export. Version 4 needs no rpcbind.
	rpc.mountd --foreground --no-nfs-version 2 --no-nfs-version 3 </dev/null >/tmp/mountd.log 2>&1 &
	echo $! >/run/mountd.pid
	rpc.nfsd --no-nfs-version 3 --host "10.1.0.$self" --rdma=$nfs_port 2
	# A new server refuses to open files for 90 s, unless told that no client has any to reclaim.
	echo Y >/proc/fs/nfsd/v4_end_grace
}

unexport_nfs() {
	rpc.nfsd 0
	kill "$(</run/mountd.pid)"
	exportfs -ua
	exportfs -f
	umount --lazy /srv/nfs
}

mount_nfs() {
	load nfsv4 rpcrdma
	mkdir -p /mnt/nfs
	# The kernel needs no help with these options, so -i leaves out mount.nfs.
	mount -i -t nfs4 -o "vers=4.2,$1,addr=10.1.0.$peer,clientaddr=10.1.0.$self" \
		"10.1.0.$peer:/" /mnt/nfs
}

attach_nfs() { mount_nfs "proto=rdma,port=$nfs_port"; }
detach_nfs() { umount /mnt/nfs; }

# The server listens for both.
export_nfs_tcp() { export_nfs; }
unexport_nfs_tcp() { unexport_nfs; }
attach_nfs_tcp() { mount_nfs proto=tcp; }
detach_nfs_tcp() { detach_nfs; }

usage() {
	sed -n '2,/^set /{/^#/s/^# \?//p}' "$0" >&2
	exit 2
}

case ${2:-} in
nvme | nfs | nfs_tcp) kinds=("$2") ;;
'') kinds=(nvme nfs) ;;
*) usage ;;
esac

case ${1:-} in
up)
	ssh -n "node$peer" storage.sh export "${2:-}"
	"$0" attach "${2:-}"
	;;
down)
	"$0" detach "${2:-}"
	ssh -n "node$peer" storage.sh unexport "${2:-}"
	;;
export | unexport | attach | detach)
	for kind in "${kinds[@]}"; do "$1_$kind"; done
	;;
*) usage ;;
esac
