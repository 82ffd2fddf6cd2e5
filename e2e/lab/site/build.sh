#!/bin/bash
# Builds the disk image of a Slurm site from a Debian suite, unless DIR has it already.
# Needs root, mmdebstrap, busybox-static, cpio and e2fsprogs.
#
#   build.sh SUITE DIR
#
# Leaves DIR/root.img, DIR/vmlinuz and DIR/initrd for lab.sh. The image has systemd,
# Slurm, Open MPI, MPICH, UCX and Charliecloud, the users alice and bob, and ring.c as
# ring and ring.mpich. It has no ibwrap and no slurm.conf: lab.sh brings those.
#
# LAB_MIRROR    the Debian mirror   (default: the one in this machine's apt sources)
#
# shellcheck disable=SC2016 # The hooks' variables are for mmdebstrap's shell.
set -euo pipefail
umask 022
here=$(cd "$(dirname "$0")" && pwd)
suite=${1:?usage: build.sh SUITE DIR}
dir=$(realpath -m "${2:?usage: build.sh SUITE DIR}")
root=$dir/root

recipe=$(cat "$here"/{build.sh,init,../ring.c} | sha256sum)
if [ -e "$dir/recipe" ] && [ "$(< "$dir/recipe")" = "$recipe" ]; then exit 0; fi
rm -rf --one-file-system "$dir"/{recipe,root,root.img,kernel,initrd.d}
mkdir -p "$dir"

install_packages() {
  local mirror check_date=true packages=(
    systemd systemd-sysv udev dbus libpam-systemd kmod procps iproute2 mount xz-utils
    openssh-server openssh-client munge slurmd slurmctld slurm-client
    openmpi-bin libopenmpi-dev mpich libmpich-dev gcc libc6-dev ucx-utils
    rdma-core ibverbs-providers ibverbs-utils charliecloud-runtime
  )
  mirror=${LAB_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)}
  eval "$(apt-config shell check_date Acquire::Check-Valid-Until)"
  # The kernel is only unpacked, which saves building Debian's own initramfs.
  unshare --mount mmdebstrap --mode=root --variant=apt --include="${packages[*]}" \
    --aptopt="Acquire::Check-Valid-Until \"$check_date\"" --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook='export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG; cd "$1/var/tmp" && apt-get -qq -o APT::Sandbox::User=root download \
       $(apt-cache depends --recurse --important linux-image-amd64 | grep -E "^linux-(image|binary|modules|base)-[0-9]")' \
    --customize-hook='for deb in "$1"/var/tmp/linux-*.deb; do dpkg -x "$deb" "$1/../kernel"; rm "$deb"; done' \
    "$suite" "$root" "$mirror"
  rm -f "$root"/etc/apt/sources.list "$root"/etc/apt/sources.list.d/* "$root"/etc/{hostname,resolv.conf}
}

install_kernel() {
  [ -e "$dir/kernel/lib" ] || ln -s usr/lib "$dir/kernel/lib"
  version=$(ls "$dir/kernel/lib/modules")
  cp "$(find "$dir/kernel/" -name 'vmlinuz*' -type f | sed -n 1p)" "$dir/vmlinuz"
  rm -rf "$dir/kernel/lib/modules/$version"/kernel/{sound,drivers/{gpu,media,iio,net/wireless,net/ethernet}}
  mkdir -p "$root/lib/modules"
  mv "$dir/kernel/lib/modules/$version" "$root/lib/modules/"
  rm -r "$dir/kernel"
  chroot "$root" depmod "$version"
}

# The initramfs loads only what the disk and the shared directory need.
write_initramfs() {
  local module file initrd=$dir/initrd.d
  mkdir -p "$initrd"/{dev,new,modules}
  install /bin/busybox "$here/init" "$initrd/"
  for module in virtio_pci virtio_blk crc32c_generic ext4 virtio_net 9p 9pnet_virtio; do
    chroot "$root" modprobe -q -S "$version" --show-depends "$module" || true
  done | awk '$1 == "insmod" && !seen[$2]++ {print $2}' | while read -r file; do
    xz -dcf "$root$file" > "$initrd/modules/$(basename "$file" .xz)"
    basename "$file" .xz >> "$initrd/order"
  done
  (cd "$initrd" && find . | cpio -o -H newc -R 0:0 --quiet) > "$dir/initrd"
  rm -r "$initrd"
}

# What differs between boots is in the shared directory, which lab.sh fills.
write_units() {
  mkdir -p "$root/shared"
  cat > "$root/etc/systemd/system/lab-node.service" <<'END'
[Unit]
Before=munge.service slurmd.service slurmctld.service ssh.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/bash /shared/lab/node.sh
[Install]
WantedBy=multi-user.target
END
  cat > "$root/etc/systemd/system/lab-commands.service" <<'END'
[Unit]
After=lab-node.service
[Service]
ExecStart=/bin/bash /shared/lab/commands.sh
LimitMEMLOCK=infinity
[Install]
WantedBy=multi-user.target
END
}

configure() {
  cp "$here/../ring.c" "$root/var/tmp/"
  chroot "$root" bash -e <<'END'
useradd -u 1000 -d /shared/home/alice -s /bin/bash -p '*' alice
useradd -u 1001 -d /shared/home/bob -s /bin/bash -p '*' bob
mpicc.openmpi -O -o /usr/local/bin/ring /var/tmp/ring.c
mpicc.mpich -O -o /usr/local/bin/ring.mpich /var/tmp/ring.c
export SYSTEMD_LOG_LEVEL=err
systemctl enable lab-node lab-commands
systemctl disable slurmctld
systemctl set-default multi-user.target
systemctl mask getty.target apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer \
  ldconfig.service systemd-firstboot.service systemd-hwdb-update.service iwpmd.service rdma-ndd.service \
  rdma-load-modules@rdma.service rdma-load-modules@roce.service
echo 0123456789abcdef0123456789abcdef > /etc/machine-id
touch /etc/.updated /var/.updated

# A container image, made of links to the node's files. Its program is at a path that the node lacks.
mkdir -p /srv/image/{app,dev,home,mnt,proc,run,shared,sys,tmp,var/tmp,var/lib/slurm}
cp -al /bin /etc /lib /lib64 /sbin /usr /srv/image/
touch /srv/image/etc/{hosts,resolv.conf} /etc/resolv.conf
cp /usr/local/bin/ring /srv/image/app/boxed-ring
END
}

install_packages
install_kernel
write_initramfs
write_units
configure
mke2fs -q -F -t ext4 -d "$root" "$dir/root.img" 5G
rm -r --one-file-system "$root"
echo "$recipe" > "$dir/recipe"
