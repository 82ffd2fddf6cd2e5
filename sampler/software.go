package sampler

// Software is the MPI stack and its settings on one node, as a rank has them.
// It explains a verdict and never decides one.
type Software struct {
	// OfRank is false if no rank was seen and the agent's own surroundings stand in.
	OfRank bool `json:"of_rank,omitempty"`
	// Stack is "openmpi", "mpich", "mvapich" or "intel"; empty if not known.
	Stack   string `json:"stack,omitempty"`
	Library string `json:"library,omitempty"`
	// Built lists the RDMA-capable layers that the library has, and Loaded
	// those in the rank's memory: "ucx", "ofi", "openib", "psm2", "verbs", "nccl".
	Built  []string `json:"built,omitempty"`
	Loaded []string `json:"loaded,omitempty"`
	// UCXWithoutVerbs is the UCX library, if it has no verbs transport.
	UCXWithoutVerbs string `json:"ucx_without_verbs,omitempty"`
	// MissingLibraries are the verbs libraries that cannot be loaded.
	MissingLibraries []string `json:"missing_libraries,omitempty"`
	// Memlock and MemlockHard are unknown if unlimited or unreadable.
	Memlock     Reading[Bytes] `json:"memlock,omitzero"`
	MemlockHard Reading[Bytes] `json:"memlock_hard,omitzero"`
	// Settings are the transport settings in force, after precedence.
	Settings []Setting `json:"settings,omitempty"`
	// Unwired means that the launcher gave the rank none of the variables by
	// which its MPI finds the other ranks.
	Unwired bool `json:"unwired,omitempty"`
	// IPoIBWithoutAddress means that there are IPoIB interfaces and none has an address.
	IPoIBWithoutAddress bool `json:"ipoib_without_address,omitempty"`
}

// Setting is one transport setting, named as its environment variable.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Origin is "command line", "environment", or a file and line as "path:12".
	Origin string `json:"origin"`
}

// The origins of a Setting other than a file.
const (
	OriginCommandLine = "command line"
	OriginEnvironment = "environment"
)
