package reason

// Discovery says how ibwrap learnt of some of a job's nodes while the job ran. It is
// empty if they were all known beforehand.
type Discovery string

// The ways of learning of nodes.
const (
	// FromLauncher means that a launcher inside a script named them, or a spawn added them.
	FromLauncher Discovery = "launcher"
	// FromAllocation means that an srun or salloc inside a script asked Slurm for them.
	FromAllocation Discovery = "allocation"
)
