// Package software finds out what a rank, or a program that is not running, has
// to work with: its MPI library, that library's layers, and their settings.
package software

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/environ"
	"ibwrap/internal/hostfs"
	"ibwrap/internal/ranks"
	"ibwrap/internal/stacks"
	"ibwrap/sampler"
)

// Subject is a process's surroundings, which outlive it.
type Subject struct {
	ofRank bool
	env    environ.List
	// root leads to its view of the file system, which differs in a container.
	root, cwd string
	program   string
	// mapped are the files in its memory.
	mapped []string
	// mpiLibrary is the one among them, if there is one.
	mpiLibrary string
	limits     string
}

// OfRank looks at a running rank.
func OfRank(pid int, env environ.List) *Subject {
	s := look(strconv.Itoa(pid), env)
	s.ofRank = true
	s.program, _ = os.Readlink(hostfs.Process(pid, "exe"))
	s.mapped = parseMaps(hostfs.Attribute(hostfs.Process(pid, "maps")))
	if i := slices.IndexFunc(s.mapped, isMPILibrary); i >= 0 {
		s.mpiLibrary = s.mapped[i]
	}
	if hostfs.LinkName(hostfs.Process(pid, "ns/mnt")) != hostfs.LinkName(hostfs.Proc("self/ns/mnt")) {
		s.root = hostfs.Process(pid, "root")
	}
	return s
}

// OfProgram looks at a program as this process would run it. The program may be
// empty. settings are NAME=value pairs that its launcher would add.
func OfProgram(program string, settings []string) *Subject {
	s := look("self", environ.Current().With(settings...))
	s.program = program
	return s
}

func look(pid string, env environ.List) *Subject {
	s := &Subject{env: env, root: "/", limits: hostfs.Attribute(hostfs.Proc(pid, "limits"))}
	s.cwd, _ = os.Readlink(hostfs.Proc(pid, "cwd"))
	return s
}

// HasMPI reports whether an MPI library is in the rank's memory. A wrapper
// script is a rank too, and has none.
func (s *Subject) HasMPI() bool { return s.mpiLibrary != "" }

// Alive reports whether the process still had its memory when it was looked at.
func (s *Subject) Alive() bool { return len(s.mapped) > 0 }

// Memory is what a rank has loaded at one moment.
type Memory struct {
	// Library is the MPI library's path.
	Library string
	// Layers are ids from the stacks' data.
	Layers []string
	// Alternatives counts the components among which the library chooses one.
	Alternatives int
}

// Memory returns what the rank had loaded when it was looked at.
func (s *Subject) Memory() Memory {
	memory := Memory{Library: s.mpiLibrary}
	names := make([]string, len(s.mapped))
	for i, path := range s.mapped {
		names[i] = filepath.Base(path)
		if stacks.Known().IsAlternative(names[i]) {
			memory.Alternatives++
		}
	}
	memory.Layers = stacks.Known().LayersOf(names)
	return memory
}

// Describe reads the libraries and files. snapshot tells which drivers matter.
func (s *Subject) Describe(snapshot *sampler.Snapshot) *sampler.Software {
	software := &sampler.Software{OfRank: s.ofRank, Loaded: s.Memory().Layers}
	software.Memlock, software.MemlockHard = parseMemlock(s.limits)
	libraries := newFinder(s)
	libraries.describeMPI(software)
	software.MissingLibraries = libraries.missingVerbs(snapshot.Ports, software.Library)
	software.Settings = s.settings(software.Library)
	if wiring := stacks.Known().Stack(stacks.StackOf(software)).Wiring; s.ofRank && len(wiring) > 0 && ranks.LayoutOf(s.env).World > 1 {
		software.Unwired = !slices.ContainsFunc(wiring, func(name string) bool { return s.env.Get(name) != "" }) ||
			// Open MPI's launcher speaks PMIx, which MPICH's family is seldom built for.
			stacks.StackOf(software) != stacks.OpenMPI && s.env.Get("OMPI_COMM_WORLD_RANK") != "" && cmp.Or(s.env.Get("PMI_RANK"), s.env.Get("PMI_FD")) == ""
	}
	software.IPoIBWithoutAddress = ipoibWithoutAddress(snapshot.Interfaces)
	return software
}

func ipoibWithoutAddress(interfaces []sampler.Interface) bool {
	interfaces = slices.DeleteFunc(slices.Clone(interfaces), func(i sampler.Interface) bool { return i.Kind != sampler.KindIPoIB })
	if len(interfaces) == 0 {
		return false
	}
	addresses := ranks.Addresses()
	for _, i := range interfaces {
		for _, address := range addresses[i.Name] {
			if !address.IsLinkLocalUnicast() {
				return false
			}
		}
	}
	return true
}

// parseMaps returns the distinct files in /proc/PID/maps.
func parseMaps(text string) []string {
	var files []string
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		if i := strings.IndexByte(line, '/'); i >= 0 {
			if path := strings.TrimSpace(line[i:]); !seen[path] {
				seen[path], files = true, append(files, path)
			}
		}
	}
	return files
}

func parseMemlock(limits string) (soft, hard sampler.Reading[sampler.Bytes]) {
	_, line, _ := strings.Cut(limits, "Max locked memory")
	fields := strings.Fields(line)
	if len(fields) < 2 {
		return soft, hard
	}
	limit := func(text string) sampler.Reading[sampler.Bytes] {
		bytes, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return sampler.Reading[sampler.Bytes]{}
		}
		return sampler.Known(sampler.Bytes(bytes))
	}
	return limit(fields[0]), limit(fields[1])
}
