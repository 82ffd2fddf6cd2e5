// Package sampler reads one Linux node's RDMA port counters and interface
// statistics into a [Snapshot]. It needs no privileges and judges nothing.
//
// A value that could not be read is an unknown [Reading], never zero, and one
// odd or blocked device does not spoil the others. HOST_SYS, HOST_PROC and
// HOST_DEV move /sys, /proc and /dev, as in gopsutil.
package sampler
