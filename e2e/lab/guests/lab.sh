#!/bin/bash
# Boots two QEMU guests (software emulation) joined by a software RDMA adapter,
# and keeps them up until its standard input ends.
#
#   lab.sh DIR ADAPTER
#
# ADAPTER is rxe for Soft-RoCE on eth1. Any other is InfiniBand, with IPoIB on ib0
# in datagram mode. mlx4 and mlx5 take that driver's names, and softib keeps its own.
#
# Each guest has eth0 (10.0.0.N, names node1 and node2), and 10.1.0.N on the adapter's
# interface. /usr is the host's, read-only, and DIR/bin is on PATH. ssh to either guest,
# as lab, other or root, needs no password. modprobe loads any module of their kernel,
# and storage.sh gives them NVMe-oF and NFS.
#
# Once DIR/ctl/up exists, node1 runs each script DIR/ctl/NAME.cmd as the user
# "lab", and leaves NAME.out, NAME.err and, last, the status in NAME.rc.
#
# IBWRAP_SOFTIB  the InfiniBand adapter's module, built for the guests' kernel
# LAB_CACHE      where the kernel is kept   (default ~/.cache/ibwrap-lab)
# LAB_KERNEL     Debian kernel package      (default: linux-image-amd64's)
set -euo pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)
cache=$(realpath -m "${LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ibwrap-lab}")
run=$(realpath "${1:?usage: lab.sh DIR ADAPTER}")
adapter=${2:?usage: lab.sh DIR ADAPTER}

package=$("$here/kernel.sh")
kernel_version=${package#linux-image-}
kernel_dir=$cache/$kernel_version
mkdir -p "$cache"
if [ ! -e "$kernel_dir/ready" ]; then
  (
    cd "$cache"
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package"
    dpkg -x "$package"_*.deb "$kernel_dir"
    rm "$package"_*.deb
  )
  [ -e "$kernel_dir/lib" ] || ln -s usr/lib "$kernel_dir/lib"
  depmod -b "$kernel_dir" "$kernel_version"
  touch "$kernel_dir/ready"
fi

pids=()
cleanup() {
  if [ ${#pids[@]} -gt 0 ]; then kill "${pids[@]}" 2>/dev/null || true; wait; fi
}
trap cleanup EXIT
trap 'exit 143' INT TERM

# The initramfs stays as the guests' root.
root=$run/root
mkdir -p "$root"/{boot,etc/ssh,root/.ssh,home/{lab,other}/.ssh} "$run/ctl"
chmod 777 "$run/ctl"
install /bin/busybox "$here/node.sh" "$root/boot/"
install "$here/init" "$root/init"
cp -r "$run/bin" "$root/opt"
install "$here/storage.sh" "$here/capture.sh" "$root/opt/"
for d in bin sbin lib lib64; do ln -s "usr/$d" "$root/$d"; done
# The guests' /lib/modules is the host's, so modprobe is pointed at their own kernel's.
printf '#!/bin/sh\nexec /usr/sbin/modprobe -d /kernel "$@"\n' > "$root/opt/modprobe"
chmod 755 "$root/opt/modprobe"
for f in alternatives ld.so.cache ld.so.conf.d libibverbs.d openmpi iproute2 netconfig protocols services; do
  cp -a "/etc/$f" "$root/etc/"
done
# These modules are loaded at boot, each after those that it needs.
modules=(virtio_pci virtio_net 9p 9pnet_virtio rdma_ucm tcp_diag)
if [ "$adapter" = rxe ]; then
  modules+=(crc32_generic crc32c_generic rdma_rxe)
else
  modules+=(ib_umad ib_ipoib)
  cp "${IBWRAP_SOFTIB:?must name the module of the InfiniBand adapter}" "$root/boot/softib.ko"
fi
for module in "${modules[@]}"; do
  modprobe -q -d "$kernel_dir" -S "$kernel_version" --show-depends "$module" || true
done | awk '$1 == "insmod" && !seen[$2]++ {print $2}' | while read -r module_file; do
  name=$(basename "$module_file" .xz)
  xz -dcf "$module_file" > "$root/boot/$name"
  echo "$name" >> "$root/boot/modules"
done
# With its default of 256 receive buffers, IPoIB drops packets in so slow a guest.
sed -i 's/^ib_ipoib.ko$/& recv_queue_size=2048/' "$root/boot/modules"
printf '%s\n' root:*:0:0::/root:/bin/bash lab:*:1000:1000::/home/lab:/bin/bash \
  other:*:1001:1001::/home/other:/bin/bash sshd:*:104:65534::/run/sshd:/bin/false > "$root/etc/passwd"
printf '%s\n' root:x:0: lab:x:1000: other:x:1001: > "$root/etc/group"
printf '%s\n' '127.0.0.1 localhost' '10.0.0.1 node1' '10.0.0.2 node2' > "$root/etc/hosts"
printf '%s: files\n' passwd group hosts > "$root/etc/nsswitch.conf"

# Throwaway keys, made afresh for each boot.
ssh-keygen -q -t ed25519 -N '' -C lab -f "$root/etc/ssh/host_key"
ssh-keygen -q -t ed25519 -N '' -C lab -f "$root/root/.ssh/id_ed25519"
cp "$root/root/.ssh/id_ed25519.pub" "$root/root/.ssh/authorized_keys"
for user in lab other; do cp -p "$root"/root/.ssh/* "$root/home/$user/.ssh/"; done
echo "* $(cat "$root/etc/ssh/host_key.pub")" > "$root/etc/ssh/ssh_known_hosts"
printf '%s\n' 'HostKey /etc/ssh/host_key' 'PasswordAuthentication no' 'StrictModes no' \
  'SetEnv PATH=/opt:/usr/sbin:/usr/bin' > "$root/etc/ssh/sshd_config"
printf '%s\n' 'KexAlgorithms curve25519-sha256' 'BatchMode yes' > "$root/etc/ssh/ssh_config"
(cd "$root" && find . | cpio -o -H newc -R 0:0 --quiet) > "$run/initrd"

for node in 1 2; do
  # node1 listens on the two sockets that stand for cables, and node2 connects.
  server=off
  if [ $node = 1 ]; then server=on; fi
  net=()
  for i in 0 1; do
    net+=(-netdev "stream,id=n$i,server=$server,addr.type=unix,addr.path=$run/net$i"
          -device "virtio-net-pci,netdev=n$i,mac=52:54:00:00:0$i:0$node,romfile=")
  done
  # With norandmaps a library has the same address in every run of a program,
  # so QEMU can reuse its translation. On a busy host, the check of the timer panics.
  qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 1 -m 1024 -nodefaults -display none -no-reboot \
    -serial "file:$run/console$node" \
    -kernel "$kernel_dir/boot/vmlinuz-$kernel_version" -initrd "$run/initrd" \
    -append "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check norandmaps NODE=$node ADAPTER=$adapter" \
    -device virtio-rng-pci \
    -virtfs "local,path=/usr,mount_tag=usr,security_model=none,readonly=on,multidevs=remap" \
    -virtfs "local,path=$kernel_dir,mount_tag=kernel,security_model=none,readonly=on" \
    -virtfs "local,path=$run/ctl,mount_tag=ctl,security_model=none" \
    "${net[@]}" < /dev/null 2> "$run/console$node.qemu" &
  pids+=($!)
  until [ -S "$run/net1" ]; do kill -0 "${pids[0]}"; sleep 0.1; done
done

# The end of standard input ends the script, and its trap stops the guests.
cat > /dev/null
