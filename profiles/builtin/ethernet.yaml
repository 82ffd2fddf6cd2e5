schema: 1
description: a cluster without RDMA; nothing is a fallback
expect: ethernet
