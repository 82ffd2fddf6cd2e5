# What ibwrap knows about MPI stacks. Settings are named as environment
# variables; an MCA parameter x is OMPI_MCA_x wherever it was set.

# A library belongs to the first stack with a mark among its symbol names or in
# its path.
stacks:
  - id: openmpi
    name: Open MPI
    symbols: [ompi_mpi_]
    # MPI_Init loads all of these files and keeps one, until MPI_Finalize.
    alternatives: mca_pml_
    wiring: [PMIX_RANK, OMPI_COMM_WORLD_RANK, PMI_FD]
    launch: its own mpirun, or `srun --mpi=pmix`
    rebuild: configure Open MPI `--with-ucx` (in Spack, `openmpi fabrics=ucx`)
    one_interface: OMPI_MCA_btl_tcp_if_include
    show: [OMPI_MCA_pml_base_verbose=10, OMPI_MCA_btl_base_verbose=30]
    # How to choose RDMA, by the first layer that this build has.
    select:
      - {layer: ucx, set: [OMPI_MCA_pml=ucx]}
      - {layer: openib, set: [OMPI_MCA_pml=ob1, "OMPI_MCA_btl=openib,self,vader", OMPI_MCA_btl_openib_allow_ib=1]}
      - {layer: ofi, set: [OMPI_MCA_pml=cm, OMPI_MCA_mtl=ofi]}
      - {layer: psm2, set: [OMPI_MCA_pml=cm, OMPI_MCA_mtl=psm2]}
  - id: intel
    name: Intel MPI
    symbols: [I_MPI_]
    # It loads its own libfabric at run time.
    built_in: [ofi]
    wiring: [PMI_RANK, PMI_FD, PMI_PORT, PMIX_RANK]
    launch: its own mpirun, or `srun --mpi=pmi2` with I_MPI_PMI_LIBRARY set
    rebuild: install UCX with verbs, which Intel MPI's mlx provider needs
    one_interface: FI_TCP_IFACE
    show: [I_MPI_DEBUG=1]
  - id: mvapich
    name: MVAPICH
    symbols: [MV2_, mv2_, MVP_, mvp_]
    path: mvapich
    wiring: [PMI_RANK, PMI_ID, PMI_FD, PMI_PORT, PMIX_RANK, MV2_COMM_WORLD_RANK]
    launch: its own mpiexec or mpirun_rsh, or `srun --mpi=pmi2`
    rebuild: configure MVAPICH `--with-device=ch4:ucx`, or MVAPICH2 `--with-device=ch3:mrail --with-rdma=gen2`
    one_interface: UCX_NET_DEVICES
    show: [MVP_DEBUG_SUMMARY=1, MV2_SHOW_ENV_INFO=1]
  - id: mpich
    name: MPICH
    symbols: [MPIR_, MPII_]
    wiring: [PMI_RANK, PMI_ID, PMI_FD, PMI_PORT, PMIX_RANK, PMI_CONTROL_FD]
    launch: its own mpiexec, or `srun --mpi=pmi2`
    rebuild: configure MPICH `--with-device=ch4:ucx`
    one_interface: UCX_NET_DEVICES
    show: [MPIR_CVAR_DEBUG_SUMMARY=1, UCX_LOG_LEVEL=info]

# Layers that can drive RDMA, by the start of their files' names.
layers:
  - {id: ucx, name: UCX, files: [libucp., mca_pml_ucx.]}
  - {id: openib, name: openib, files: [mca_btl_openib.]}
  - {id: ofi, name: OFI, files: [libfabric., mca_mtl_ofi.]}
  - {id: psm2, name: PSM2, files: [libpsm2., mca_mtl_psm2.]}
  - {id: verbs, name: libibverbs, files: [libibverbs.]}
  - {id: nccl, name: NCCL, files: [libnccl., librccl.]}

ucx_rebuild: configure UCX `--with-verbs` (in Spack, `ucx+verbs+rc+ud+mlx5_dv`), or install the ucx-ib package

# libibverbs' provider for a kernel driver, where the names differ.
providers: {hfi1: hfi1verbs, qib: ipathverbs}

# The only settings that a record keeps. Each belongs to a stack or a layer.
#   disables   values that rule RDMA out, in a build with and without those layers
#   use        the value that mends it; "select" means the stack's own choice
#   asks_rdma, asks_tcp   values that ask for that transport and no other
#   devices    the value lists RDMA devices
settings:
  - name: OMPI_MCA_pml
    of: openmpi
    disables: '^\^(.*,)?ucx(,|$)|^ob1$'
    with: ucx
    effect: keeps Open MPI from using UCX
    use: select
    asks_rdma: '^ucx$'
  - name: OMPI_MCA_btl
    of: openmpi
    disables: '^((self|vader|sm|smcuda),)*tcp(,(self|vader|sm|smcuda))*$'
    effect: leaves Open MPI only TCP between nodes
    use: select
    asks_tcp: '^((self|vader|sm|smcuda),)*tcp(,(self|vader|sm|smcuda))*$'
    overruled: 'the btl list applies only to pml ob1; add `--mca pml ob1` to force TCP'
    asks_rdma: '^([^^].*,)?openib(,|$)'
  - name: OMPI_MCA_btl
    of: openmpi
    disables: '^\^(.*,)?openib(,|$)'
    with: openib
    without: ucx
    effect: keeps Open MPI from using openib, and it has no UCX
    use: select
  - name: OMPI_MCA_mtl_ofi_provider_include
    of: openmpi
    disables: &socket_providers '^((tcp|sockets|udp|net|shm)(;\w+)?,?)+$|^\^(.*,)?(verbs|mlx)(,|$)'
    effect: &only_sockets leaves libfabric only its socket providers
    use: verbs
    asks_rdma: &rdma_providers '^(verbs|mlx|psm2|opx|efa|cxi)(;\w+)?$'
  - name: UCX_TLS
    of: ucx
    disables: '^((tcp|self|sm|shm|mm|posix|sysv|cma|knem|xpmem|cuda\w*|rocm\w*|gdr_copy),?)+$|^\^(.*,)?ib(,|$)'
    effect: leaves UCX no RDMA transport
    use: all
    asks_tcp: '^((self|sm|shm),)*tcp(,(self|sm|shm))*$'
    overruled: the job did not use UCX, or another library moved the data
    asks_rdma: '^((rc\w*|dc\w*|ud\w*|ib|self|sm|shm|cuda\w*|rocm\w*|gdr_copy),?)+$'
  - {name: UCX_NET_DEVICES, of: ucx, devices: true, effect: offers UCX no active RDMA port, use: all}
  - {name: FI_PROVIDER, of: ofi, disables: *socket_providers, effect: *only_sockets, use: verbs, asks_rdma: *rdma_providers}
  - {name: I_MPI_OFI_PROVIDER, of: intel, disables: *socket_providers, effect: *only_sockets, use: verbs, asks_rdma: *rdma_providers}
  - name: I_MPI_FABRICS
    of: intel
    disables: '(^|:)tcp$'
    effect: selects TCP
    use: shm:ofi
    asks_rdma: '(^|:)(dapl|ofa|tmi)$'
    overruled: Intel MPI 2019 and later ignore these fabrics; set FI_PROVIDER to mlx or verbs
  - {name: MV2_IBA_HCA, of: mvapich, devices: true, effect: names no active RDMA port}
  - {name: NCCL_IB_DISABLE, of: nccl, disables: '^1$', effect: turns off NCCL's InfiniBand and RoCE, use: "0"}
  - {name: NCCL_NET, of: nccl, disables: '^socket$', effect: makes NCCL use sockets, use: IB}
  - {name: NCCL_IB_HCA, of: nccl, devices: true, effect: offers NCCL no active RDMA port}
  - {name: OMPI_MCA_mtl, of: openmpi}
  - {name: OMPI_MCA_osc, of: openmpi}
  - {name: OMPI_MCA_btl_tcp_if_include, of: openmpi}
  - {name: OMPI_MCA_btl_tcp_if_exclude, of: openmpi}
  - {name: OMPI_MCA_btl_openib_allow_ib, of: openmpi}
  - {name: OMPI_MCA_pml_ucx_tls, of: openmpi}
  - {name: OMPI_MCA_pml_ucx_devices, of: openmpi}
  - {name: I_MPI_FALLBACK, of: intel}
  - {name: MVP_CH4_NETMOD, of: mvapich}
  - {name: NCCL_SOCKET_IFNAME, of: nccl}

# Files of settings, weakest first. The environment beats all but a final one.
# {prefix} is where the MPI is installed, and {sysconf} its settings directory.
files:
  - {path: "{sysconf}/openmpi-mca-params.conf", prefix: OMPI_MCA_}
  - {path: "{home}/.openmpi/mca-params.conf", prefix: OMPI_MCA_}
  - {path: "{sysconf}/openmpi-mca-params-override.conf", prefix: OMPI_MCA_, final: true}
  - {path: "{etc}/ucx/ucx.conf"}
  - {path: "{prefix}/etc/ucx/ucx.conf"}
  - {path: "{home}/ucx.conf"}
  - {path: "{ucx_config_dir}/ucx.conf"}
  - {path: "{cwd}/ucx.conf"}
  - {path: "{etc}/nccl.conf"}
  - {path: "{home}/.nccl.conf"}

# What --strict sets, for the launcher families that carry it to the ranks.
# Exclusions keep GPU transports and leave the choice of fabric to the MPI. A
# user's value that matches "already" forbids TCP too, and is kept.
strict:
  # Without this, Open MPI drops UCX and finishes over its own TCP. The ofi and
  # uct BTLs go too, because each has a TCP of its own.
  - name: OMPI_MCA_btl
    value: ^tcp,ofi,uct
    already: '^\^(.*,)?tcp(,|$)|^((self|vader|sm|smcuda|openib),?)+$'
    families: [openmpi, srun, other]
  # The BTL list does not govern UCX.
  - name: UCX_TLS
    value: ^tcp
    already: '^\^(.*,)?tcp(,|$)|^((rc\w*|dc\w*|ud\w*|ib|srd|self|sm|shm|mm|posix|sysv|cma|knem|xpmem|cuda\w*|rocm\w*|gdr_copy),?)+$'
    families: [openmpi, hydra, intel, srun, other]
  # A list of what is allowed: given only ^tcp,sockets, libfabric picks UDP.
  - name: FI_PROVIDER
    value: mlx,verbs,psm2,opx,efa,cxi
    already: &only_rdma_providers '^((verbs|mlx|psm2|opx|efa|cxi|shm)(;\w+)?,?)+$'
    families: [openmpi, hydra, intel, srun, other]
  # Intel MPI lets this override FI_PROVIDER, so a user's value must be checked.
  - name: I_MPI_OFI_PROVIDER
    already: *only_rdma_providers
    families: [intel, srun, other]
