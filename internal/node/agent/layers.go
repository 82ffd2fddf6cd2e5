package agent

import (
	"slices"

	"ibwrap/internal/model/stacks"
	"ibwrap/internal/node/software"
)

// layerWatch tells the layers that a job runs with from those that come and go:
// an MPI loads many to try them at the start, and may unload all at the end.
type layerWatch struct {
	last software.Memory
	// chooser is the MPI library that was seen with alternatives loaded.
	chooser string
	// worked is the MPI library that was seen to keep a UCX worker.
	worked string
}

// see reports whether the layers in memory are the ones in use.
func (w *layerWatch) see(memory software.Memory) bool {
	hasWorker := slices.Contains(memory.Running, stacks.UCXWorker)
	lostChoice := w.chooser != "" && w.chooser == memory.Library
	lostWorker := w.worked != "" && w.worked == memory.Library && !hasWorker
	if memory.Alternatives > 0 {
		w.chooser = memory.Library
	} else if lostChoice || lostWorker {
		// The rank lives on after MPI_Finalize.
		return false
	}
	repeated := memory.Equal(w.last)
	w.last = memory
	if repeated && hasWorker {
		w.worked = memory.Library
	}
	// A choice counts at once, because a busy node may get no second look.
	return memory.Alternatives == 1 || repeated
}
