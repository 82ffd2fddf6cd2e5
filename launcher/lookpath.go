package launcher

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// notFound is fs.ErrNotExist in a shell's words.
type notFound struct{}

func (notFound) Error() string { return "command not found" }

func (notFound) Unwrap() error { return fs.ErrNotExist }

// lookPath finds a command as a shell would. exec.LookPath will not do: it
// knows only this process's PATH, refuses "." in it, and cannot tell a file
// that is not executable from one that is not there.
func (p *Plan) lookPath(command string) (string, error) {
	candidates := []string{command}
	if !strings.Contains(command, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(cmp.Or(p.env.Get("PATH"), "/usr/local/bin:/usr/bin:/bin")) {
			candidates = append(candidates, cmp.Or(dir, ".")+"/"+command)
		}
	}
	var failure error = notFound{}
	for _, candidate := range candidates {
		candidate = p.inDir(candidate)
		info, err := os.Stat(candidate)
		if err != nil || info.IsDir() && !strings.Contains(command, "/") {
			continue
		}
		if !info.IsDir() && unix.Access(candidate, unix.X_OK) == nil {
			return candidate, nil
		}
		failure = fs.ErrPermission
	}
	return "", failure
}

// ProgramPath returns the absolute path of the job's first program, or "" if it
// is not to be found on this node.
func (p *Plan) ProgramPath() string {
	if len(p.Programs) == 0 {
		return ""
	}
	// Launchers look in the working directory too.
	for _, name := range []string{p.Programs[0], "./" + p.Programs[0]} {
		if path, err := p.lookPath(name); err == nil {
			path, _ = filepath.Abs(path)
			return path
		}
	}
	return ""
}
