package launcher

import (
	"cmp"
	"iter"
	"path/filepath"
	"strconv"
	"strings"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/textfile"
)

// maxFileSize allows a line for each core of the largest jobs.
const maxFileSize = 256 << 20

// readLines returns the lines of a file that the launcher will read, without
// comments. A file that cannot be read gives a warning and no lines.
func (p *Plan) readLines(path string) iter.Seq2[int, string] {
	text, err := textfile.Read(p.inDir(path), maxFileSize)
	if err != nil {
		p.warn("cannot read the job's hosts: %v", err)
	}
	return textfile.Lines(text)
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
func (p *Plan) addHostfile(path string) {
	source := "hostfile " + path
	var excluded []string
	for _, line := range p.readLines(path) {
		fields := hostfileFields(line)
		if len(fields) == 0 {
			continue
		}
		if name, found := strings.CutPrefix(fields[0], "^"); found {
			excluded = append(excluded, name)
			continue
		}
		p.addHostList(fields[0], loginOf(fields), source)
	}
	p.excludeHosts(excluded)
}

// hostfileFields splits a line into words, beginning with the host. Each "=" is
// a word of its own.
func hostfileFields(line string) []string {
	line, _, _ = strings.Cut(line, "//")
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
