// Package hostfs reads this node's files: the kernel's, and those that people write by
// hand. HOST_SYS, HOST_PROC, HOST_DEV and HOST_ETC move the former, as they do in gopsutil.
package hostfs

import (
	"cmp"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Variables are the names of the variables that move a file system.
func Variables() []string { return []string{"HOST_SYS", "HOST_PROC", "HOST_DEV", "HOST_ETC"} }

// Sys returns a path below /sys.
func Sys(elem ...string) string { return below("HOST_SYS", "/sys", elem) }

// Proc returns a path below /proc.
func Proc(elem ...string) string { return below("HOST_PROC", "/proc", elem) }

// Dev returns a path below /dev.
func Dev(elem ...string) string { return below("HOST_DEV", "/dev", elem) }

// Etc returns a path below /etc.
func Etc(elem ...string) string { return below("HOST_ETC", "/etc", elem) }

// Process returns a path below a process's directory in /proc.
func Process(pid int, elem ...string) string {
	return Proc(append([]string{strconv.Itoa(pid)}, elem...)...)
}

func below(variable, usual string, elem []string) string {
	return filepath.Join(append([]string{cmp.Or(os.Getenv(variable), usual)}, elem...)...)
}

// Attribute returns a small file's trimmed text, or "" if it cannot be read.
// It is for descriptions; counters need to tell failure from a value.
func Attribute(elem ...string) string {
	// The longest is a process's maps, which its user can make hundreds of megabytes long.
	const limit = 4 << 20
	file, err := os.Open(filepath.Join(elem...))
	if err != nil {
		return ""
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(data))
}

// Exists reports whether a path is there, even as a dangling link.
func Exists(elem ...string) bool {
	_, err := os.Lstat(filepath.Join(elem...))
	return err == nil
}

// List returns a directory's sorted names, or none if it cannot be read.
func List(elem ...string) []string {
	entries, _ := os.ReadDir(filepath.Join(elem...))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// LinkName returns the last element of a link's target, or "".
func LinkName(elem ...string) string {
	target, err := os.Readlink(filepath.Join(elem...))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// IsELF reports whether a file is a compiled program, as opposed to a script.
func IsELF(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	file.Close()
	return true
}
