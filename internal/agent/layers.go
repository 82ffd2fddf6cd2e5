package agent

import (
	"slices"

	"ibwrap/internal/software"
)

// layerWatch tells the layers that a job runs with from those that come and go:
// an MPI loads many to try them at the start, and may unload all at the end.
type layerWatch struct {
	last []string
	// chooser is the MPI library that was seen with alternatives loaded.
	chooser string
}

// see reports whether the layers in memory are the ones in use.
func (w *layerWatch) see(memory software.Memory) bool {
	if memory.Alternatives > 0 {
		w.chooser = memory.Library
	} else if w.chooser != "" && w.chooser == memory.Library {
		// The rank lives on after MPI_Finalize.
		return false
	}
	repeated := slices.Equal(memory.Layers, w.last)
	w.last = memory.Layers
	// A choice counts at once, because a busy node may get no second look.
	return memory.Alternatives == 1 || repeated
}
