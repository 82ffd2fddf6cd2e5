// Package software finds out what a rank, or a program that is not running, has
// to work with: its MPI library, that library's layers, and their settings. It
// only reads files, and judges nothing: internal/model/paths does that.
package software

import (
	"cmp"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ibwrap/internal/base/hostfs"
	"ibwrap/internal/model/cmdline"
	"ibwrap/internal/model/stacks"
	"ibwrap/internal/node/ranks"
	"ibwrap/sampler"
)

// Subject is a process's surroundings, which outlive it.
type Subject struct {
	ofRank bool
	env    cmdline.Env
	// root leads to its view of the file system, which differs in a container.
	root    string
	cwd     string
	program string
	// mapped are the files in its memory.
	mapped []string
	// mpiLibrary is the one among them, if there is one.
	mpiLibrary string
	// limits is the text of /proc/PID/limits, unless the process is exempt from them.
	limits string
	// ToolTime is how long the libraries' own tools may take. With 0, none is run.
	ToolTime time.Duration
}

// OfRank looks at a running rank.
func OfRank(pid int, env cmdline.Env) *Subject {
	s := newSubject(strconv.Itoa(pid), env)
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
// empty. settings are NAME=value pairs that its launcher would add, and bare
// names that it would take away.
func OfProgram(program string, settings []string) *Subject {
	s := newSubject("self", cmdline.CurrentEnv().With(settings...))
	s.program = program
	s.cwd = cmp.Or(s.env.Get(launcherDir), s.cwd)
	return s
}

func newSubject(pid string, env cmdline.Env) *Subject {
	s := &Subject{env: env, root: "/"}
	if !mayLockAnything(hostfs.Attribute(hostfs.Proc(pid, "status")), hostfs.Attribute(hostfs.Proc(pid, "uid_map"))) {
		s.limits = hostfs.Attribute(hostfs.Proc(pid, "limits"))
	}
	s.cwd, _ = os.Readlink(hostfs.Proc(pid, "cwd"))
	return s
}

// file returns where a path of the subject's is found from here.
func (s *Subject) file(path string) string {
	if !filepath.IsAbs(path) {
		path = s.cwd + "/" + path
	}
	return strings.TrimSuffix(s.root, "/") + path
}

// HasMPI reports whether an MPI library is in the rank's memory.
func (s *Subject) HasMPI() bool { return s.mpiLibrary != "" }

// Communicates reports whether the rank has MPI, NCCL or Gloo in memory. A wrapper
// script is a rank too, and has none.
func (s *Subject) Communicates() bool {
	nccl := stacks.Known().Layer(stacks.NCCL)
	return s.HasMPI() || slices.ContainsFunc(s.mapped, func(path string) bool {
		return nccl.HasFile(filepath.Base(path)) || hasGloo(path)
	})
}

// Alive reports whether the process still had its memory when it was looked at.
func (s *Subject) Alive() bool { return len(s.mapped) > 0 }

// Describe reads the libraries and files. snapshot tells which drivers matter.
func (s *Subject) Describe(snapshot *sampler.Snapshot) *sampler.Software {
	return new(Cache).Describe(s, snapshot)
}

// Describe is [Subject.Describe], reading no library that the cache already has.
func (c *Cache) Describe(s *Subject, snapshot *sampler.Snapshot) *sampler.Software {
	memory := s.Memory()
	software := &sampler.Software{OfRank: s.ofRank, Loaded: memory.Layers, Running: memory.Running, Gloo: memory.Gloo}
	software.Memlock, software.MemlockHard = parseMemlock(s.limits)
	libraries := s.inspect(software, snapshot.Ports, c)
	ucx := ""
	if found := libraries.loaded[ucxLibrary]; found != nil {
		ucx = found.path
	}
	software.Settings = s.settings(software, ucx)
	software.Unread = s.unreadSettings(software)
	software.Unwired = s.ofRank && s.isUnwired(libraries)
	software.Container = s.container()
	if len(snapshot.Ports) > 0 {
		software.Listings = libraries.askTools()
	}
	noteUnaddressed(software, snapshot.Interfaces)
	if slices.ContainsFunc(software.Settings, mayNameSubnet) {
		software.Addresses = addresses()
	}
	return software
}

// isUnwired reports whether the launcher gave the rank nothing by which its MPI finds the others.
func (s *Subject) isUnwired(libraries *inspection) bool {
	stack := stacks.StackOf(libraries.software)
	wiring := stacks.Known().Stack(stack).Wiring
	if len(wiring) == 0 || ranks.LayoutOf(s.env).World <= 1 {
		return false
	}
	isSet := func(name string) bool { return s.env.Get(name) != "" }
	// Slurm's PMI-1 library needs only SLURM_PROCID (contribs/pmi/pmi.c, 22.05). Cray's does the same.
	usesSlurmsPMI := len(libraries.mappedAs("libpmi.so")) > 0 || isSet("I_MPI_PMI_LIBRARY") ||
		libraries.mpi != nil && libraries.mpi.needs("libpmi.")
	if usesSlurmsPMI && isSet("SLURM_PROCID") && !isSet("OMPI_COMM_WORLD_RANK") {
		return false
	}
	// Open MPI's launcher speaks PMIx, which MPICH's family is seldom built for.
	if stack != stacks.OpenMPI && isSet("OMPI_COMM_WORLD_RANK") {
		hasPMIx := len(libraries.mappedAs("libpmix.so")) > 0
		return !hasPMIx && !isSet("PMI_RANK") && !isSet("PMI_FD")
	}
	return !slices.ContainsFunc(wiring, isSet)
}

func mayNameSubnet(setting sampler.Setting) bool { return strings.Contains(setting.Value, "/") }

func addresses() []sampler.Address {
	var all []sampler.Address
	byInterface := ranks.AddressesByInterface()
	for _, name := range slices.Sorted(maps.Keys(byInterface)) {
		for _, address := range byInterface[name] {
			all = append(all, sampler.Address{Interface: name, Address: address})
		}
	}
	return all
}

// noteUnaddressed finds the interfaces that TCP cannot use.
func noteUnaddressed(software *sampler.Software, interfaces []sampler.Interface) {
	byInterface := ranks.AddressesByInterface()
	isRouted := func(address netip.Addr) bool { return !address.IsLinkLocalUnicast() }
	hasIPoIB, hasIPoIBAddress := false, false
	for _, i := range interfaces {
		addressed := slices.ContainsFunc(byInterface[i.Name], isRouted)
		switch {
		case i.Kind == sampler.KindIPoIB:
			hasIPoIB = true
			hasIPoIBAddress = hasIPoIBAddress || addressed
		case i.Kind == sampler.KindEthernet && !i.Down && !addressed && len(byInterface) > 0:
			software.Unaddressed = append(software.Unaddressed, i.Name)
		}
	}
	software.IPoIBWithoutAddress = hasIPoIB && !hasIPoIBAddress
}

// parseMemlock reads /proc/PID/limits. An unlimited value is unknown.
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
