#!/bin/bash
# Prints the Debian package of the guests' kernel: LAB_KERNEL, or else the current one.
set -euo pipefail
package=${LAB_KERNEL:-$(apt-cache depends linux-image-amd64 | awk '/Depends:/ {print $2}')}
echo "${package:?is not known; run apt-get update}"
