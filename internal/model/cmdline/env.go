package cmdline

import (
	"os"
	"slices"
	"strings"
)

// Env is NAME=value entries in their original order, so that a job gets its
// environment unchanged. Of two entries with one name, the last counts.
type Env []string

// CurrentEnv returns this process's environment.
func CurrentEnv() Env { return os.Environ() }

// Lookup returns a variable's value, and whether it is set.
func (l Env) Lookup(name string) (value string, set bool) {
	for _, entry := range slices.Backward(l) {
		if rest, found := strings.CutPrefix(entry, name); found && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// Get returns a variable's value, or "" if it is not set.
func (l Env) Get(name string) string {
	value, _ := l.Lookup(name)
	return value
}

// With returns a copy in which each NAME=value entry replaces any earlier one.
func (l Env) With(entries ...string) Env {
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		l = append(l.Without(name+"="), entry)
	}
	return l
}

// Without returns a copy that lacks the entries which begin with any of the
// prefixes. "SLURM_" removes a family of variables, and "HOME=" just one.
func (l Env) Without(prefixes ...string) Env {
	return slices.DeleteFunc(slices.Clone(l), func(entry string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}
