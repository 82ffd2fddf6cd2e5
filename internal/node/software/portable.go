package software

import (
	"encoding/json"
	"os"

	"ibwrap/internal/model/cmdline"
)

// portableSubject is a Subject on its way to another process, which describes it.
type portableSubject struct {
	OfRank     bool
	Env        cmdline.Env
	Root       string
	Cwd        string
	Program    string
	Mapped     []string
	MPILibrary string
	Limits     string
}

// MarshalJSON writes all of the subject, its variables included. It is not for storing.
func (s *Subject) MarshalJSON() ([]byte, error) {
	return json.Marshal(portableSubject{
		OfRank: s.ofRank, Env: s.env, Root: s.root, Cwd: s.cwd,
		Program: s.program, Mapped: s.mapped, MPILibrary: s.mpiLibrary, Limits: s.limits,
	})
}

// UnmarshalJSON reads what MarshalJSON writes.
func (s *Subject) UnmarshalJSON(data []byte) error {
	var p portableSubject
	err := json.Unmarshal(data, &p)
	*s = Subject{
		ofRank: p.OfRank, env: p.Env, root: p.Root, cwd: p.Cwd,
		program: p.Program, mapped: p.Mapped, mpiLibrary: p.MPILibrary, limits: p.Limits,
	}
	return err
}

// Reachable reports whether the subject's files can still be read. A container's
// vanish with its last process, and would look missing.
func (s *Subject) Reachable() bool {
	_, err := os.Stat(s.root + "/")
	return err == nil
}

// Executable returns the path of the subject's program.
func (s *Subject) Executable() string { return s.program }

// Variable returns the value of one of the subject's variables.
func (s *Subject) Variable(name string) string { return s.env.Get(name) }
