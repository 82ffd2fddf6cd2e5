#!/bin/bash
# Makes a guest a node of the site, at boot and before Slurm's units start.
set -e
n=${HOSTNAME#node}
printf '%s\n' '127.0.0.1 localhost' '10.0.0.1 node1' '10.0.0.2 node2' > /etc/hosts
for i in 0 1; do
  ip addr add "10.$i.0.$n/24" dev eth$i
  ip link set eth$i up
done
modprobe -a rdma_rxe rdma_ucm
rdma link add rxe0 type rxe netdev eth1
# A stand-in for a GPU gives ConstrainDevices something to constrain.
mknod -m 666 /dev/labgpu0 c 1 7

install -d -m 700 /root/.ssh
install -m 600 /shared/home/alice/.ssh/{id_ed25519,authorized_keys} /root/.ssh/
echo "* $(< /etc/ssh/ssh_host_ed25519_key.pub)" > /etc/ssh/ssh_known_hosts
printf '%s\n' 'KexAlgorithms curve25519-sha256' 'BatchMode yes' > /etc/ssh/ssh_config

cp /shared/slurm/* /etc/slurm/
if [ "$n" = 1 ]; then systemctl start --no-block slurmctld; fi
