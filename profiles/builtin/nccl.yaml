schema: 1
description: NCCL moves the data on verbs, and MPI may use TCP for control
expect: verbs
allow_tcp: 10%
