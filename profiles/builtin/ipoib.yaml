schema: 1
description: sockets over IPoIB are intended; only Ethernet is a fallback
expect: ipoib
