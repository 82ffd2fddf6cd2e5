package stacks

import (
	"slices"

	"ibwrap/sampler"
)

// StackID names an MPI implementation, in stacks.yaml and in records.
type StackID string

// The stacks.
const (
	OpenMPI  StackID = "openmpi"
	IntelMPI StackID = "intel"
	MVAPICH  StackID = "mvapich"
	MPICH    StackID = "mpich"
)

// LayerID names a library or component that can drive RDMA, in stacks.yaml and in records.
type LayerID string

// The layers.
const (
	UCX    LayerID = "ucx"
	OpenIB LayerID = "openib"
	OFI    LayerID = "ofi"
	PSM2   LayerID = "psm2"
	Verbs  LayerID = "verbs"
	NCCL   LayerID = "nccl"
)

// StackOf returns the stack that a description names, or "" if it names none.
func StackOf(software *sampler.Software) StackID { return StackID(software.Stack) }

// In reports whether the layer is in one of a description's lists of layers.
func (id LayerID) In(layers []string) bool { return slices.Contains(layers, string(id)) }
