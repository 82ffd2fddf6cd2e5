#!/bin/bash
# Second boot stage: network, the adapter, sshd and, on node1, the commands.
export PATH=/opt:/usr/sbin:/usr/bin

add_soft_roce() {
  ip addr add "10.1.0.$NODE/24" dev eth1
  ip link set eth1 up
  rdma link add rxe0 type rxe netdev eth1
}

add_infiniband() {
  # eth1 is the cable. In a namespace of its own, no job sees it.
  ip netns add cable
  ip link set eth1 netns cable
  ip -n cable link set eth1 mtu 4200 addrgenmode none
  ip -n cable link set eth1 up
  # Open MPI chooses UCX by the driver's name, and tunes openib by the IDs.
  local identity=()
  case $ADAPTER in
    mlx4) identity=(driver=mlx4_core vendor=0x2c9 part=4099) ;;
    mlx5) identity=(driver=mlx5_core vendor=0x2c9 part=4119) ;;
  esac
  /boot/busybox insmod /boot/softib.ko "${identity[@]}"
  nsenter --net=/run/netns/cable rdma link add "${ADAPTER}_0" type rxe netdev eth1
  ip addr add "10.1.0.$NODE/24" dev ib0
  ip link set ib0 up
  # ib0 has a carrier once node1 has let it join the broadcast group.
  until [ "$(< /sys/class/net/ib0/carrier)" = 1 ]; do sleep 0.5; done
}

chmod 1777 /tmp /var/tmp
chmod 755 /
chown -R lab:lab /home/lab
chown -R other:other /home/other
hostname "node$NODE"
# No result may depend on the nodes' clocks agreeing.
if [ "$NODE" = 2 ]; then date -s '+5 years' >/dev/null; fi
ip link set lo up
ip addr add "10.0.0.$NODE/24" dev eth0
ip link set eth0 up
if [ "$ADAPTER" = rxe ]; then add_soft_roce; else add_infiniband; fi
# There is no udev to open up the device nodes. umad stays root's, as on a cluster.
chmod 666 /dev/infiniband/{uverbs*,rdma_cm}
ulimit -l unlimited
/usr/sbin/sshd -E /tmp/sshd.log
touch "/ctl/up$NODE"
# The shell stays, as the first process, to reap orphans.
if [ "$NODE" = 2 ]; then sleep infinity; fi

# Starting a process is slow under emulation, so this waits on a silent pipe instead of running sleep.
mkfifo /run/silent
pause() { read -rt 0.1 <>/run/silent || true; }

until [ -e /ctl/up2 ]; do pause; done
touch /ctl/up
cd /home/lab || exit
shopt -s nullglob
while pause; do
  for cmd in /ctl/*.cmd; do
    name=${cmd%.cmd}
    setpriv --reuid=lab --regid=lab --clear-groups --reset-env \
      env PATH="$PATH" bash -c "$(< "$cmd")" > "$name.out" 2> "$name.err" < /dev/null
    echo $? > "$name.tmp"
    rm "$cmd"
    mv "$name.tmp" "$name.rc"
  done
done
