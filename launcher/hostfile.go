package launcher

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"ibwrap/internal/base/hostfs"
	"ibwrap/internal/base/hostlist"
)

const (
	// maxFileSize allows a line for each core of the largest jobs.
	maxFileSize = 256 << 20
	// A file of programs may have one for each node.
	maxCommandLines = hostlist.MaxHosts
	maxCommandsSize = 16 << 20
)

// scan gives visit each line of a file that the launcher will read. A file that
// cannot be read gives a warning.
func (p *Plan) scan(path string, visit func(line string) bool) {
	if err := hostfs.ScanText(p.inDir(path), maxFileSize, visit); err != nil {
		p.warn("cannot read the job's hosts: %v", err)
	}
}

// readCommandLines returns the lines of a file that names a program on each, without comments.
func (p *Plan) readCommandLines(path string) (lines []string) {
	size := 0
	p.scan(path, func(line string) bool {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
			size += len(line)
		}
		if len(lines) > maxCommandLines || size > maxCommandsSize {
			p.warn("%s: more than the limit of %d programs or %d MiB", path, maxCommandLines, maxCommandsSize>>20)
			lines = nil
			return false
		}
		return true
	})
	return lines
}

// addHostfiles adds the hosts of each file.
func (p *Plan) addHostfiles(paths []string) {
	for _, path := range paths {
		p.addHostfile(path)
	}
}

// addHostfile reads a hostfile, a rankfile or a scheduler's node file. One parser
// serves every launcher, because all their formats put the host first on a line:
//
//	n1 slots=4 user=ann
//	n2:4:mlx5_0
//	rank 0=n3 slot=1
//	^n4
//	n5*4,n[6-8]
func (p *Plan) addHostfile(path string) {
	source := "hostfile " + path
	excluded := map[string]bool{}
	var comments commentStripper
	readEntry := func(entry string) bool {
		fields := hostfileFields(entry)
		switch {
		case len(fields) == 0:
		case strings.ContainsFunc(fields[0], isNotText):
			p.warn("%s is not a text file", source)
			return false
		case strings.HasPrefix(fields[0], "^"):
			excluded[strings.ToLower(fields[0][1:])] = true
		default:
			p.addHostList(fields[0], loginOf(fields), source)
		}
		return len(p.Hosts)+len(excluded) <= hostlist.MaxHosts && len(p.Warnings) < maxWarnings
	}
	p.scan(path, func(line string) bool {
		for entry := range comments.entries(line) {
			if !readEntry(entry) {
				return false
			}
		}
		return true
	})
	p.Hosts = slices.DeleteFunc(p.Hosts, func(host Host) bool { return excluded[strings.ToLower(host.Name)] })
}

func isNotText(r rune) bool { return r == utf8.RuneError || unicode.IsControl(r) }

// commentStripper takes the comments out of a hostfile's lines. Every launcher has
// "#". Open MPI also has "//" and "/* */", which the others would reject.
type commentStripper struct{ inBlock bool }

// entries yields the parts of a line that are outside comments. To Open MPI's
// lexer (hostfile_lex.l), each end of a block comment also ends an entry.
func (c *commentStripper) entries(line string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line != "" {
			if c.inBlock {
				var closed bool
				_, line, closed = strings.Cut(line, "*/")
				c.inBlock = !closed
				continue
			}
			start := commentStart(line)
			if !yield(line[:start]) {
				return
			}
			if line, c.inBlock = strings.CutPrefix(line[start:], "/*"); !c.inBlock {
				return
			}
		}
	}
}

// commentStart returns the line's length if it has no comment.
func commentStart(line string) int {
	for i := range len(line) {
		if line[i] == '#' || strings.HasPrefix(line[i:], "//") || strings.HasPrefix(line[i:], "/*") {
			return i
		}
	}
	return len(line)
}

// hostfileFields splits a line into words, beginning with the host. Each "=" is
// a word of its own.
func hostfileFields(line string) []string {
	fields := strings.Fields(strings.ReplaceAll(line, "=", " = "))
	isRankfileLine := len(fields) >= 4 && strings.EqualFold(fields[0], "rank") && fields[2] == "="
	if isRankfileLine {
		return fields[3:]
	}
	return fields
}

// loginOf returns the ssh user and port that a hostfile's line gives, if any.
func loginOf(fields []string) Host {
	var login Host
	for i := 1; i+2 < len(fields); i++ {
		if fields[i+1] != "=" {
			continue
		}
		value := fields[i+2]
		switch strings.ToLower(fields[i]) {
		case "user", "username", "user-name", "user_name":
			login.User = value
		case "port":
			port, _ := strconv.ParseUint(value, 10, 16)
			login.Port = int(port)
		}
	}
	return login
}

// readDefaultHostfile reads the file that the launcher uses when its command
// line names no hosts.
func (p *Plan) readDefaultHostfile() {
	if path := p.hostfileFromEnvironment(); path != "" {
		p.addHostfile(path)
		return
	}
	for _, path := range p.standardHostfiles() {
		if hostfs.Exists(path) {
			p.addHostfile(path)
		}
	}
}

func (p *Plan) hostfileFromEnvironment() string {
	switch p.Family {
	case OpenMPI:
		return cmp.Or(p.env.Get("OMPI_MCA_orte_default_hostfile"), p.env.Get("PRTE_MCA_prte_default_hostfile"))
	case Hydra, Intel:
		return cmp.Or(p.env.Get("HYDRA_HOST_FILE"), p.env.Get("I_MPI_HYDRA_HOST_FILE"))
	case PALS:
		return p.env.Get("PALS_HOSTFILE")
	default:
		return ""
	}
}

// standardHostfiles returns the paths at which the launcher looks for a hostfile by itself.
func (p *Plan) standardHostfiles() []string {
	if p.Family == MpirunRsh {
		return []string{filepath.Join(p.env.Get("HOME"), ".mpirun_hosts")}
	}
	if p.Family != OpenMPI || p.path == "" {
		return nil
	}
	executable, _ := filepath.EvalSymlinks(p.path)
	etc := filepath.Join(filepath.Dir(executable), "../etc")
	if etc == "/usr/etc" {
		// A distribution's package keeps its files in /etc/openmpi.
		etc = hostfs.Etc("openmpi")
	}
	return []string{filepath.Join(etc, "openmpi-default-hostfile"), filepath.Join(etc, "prte-default-hostfile")}
}
