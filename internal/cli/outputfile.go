package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"ibwrap/launcher"
)

// outputFile is an output that the user asked for.
type outputFile struct {
	Format outputFormat
	// Path may be "-" for stdout.
	Path string

	// target is the file that Path leads to, and mode its permissions, as they
	// were before the job. Both are zero if there was none.
	target string
	mode   fs.FileMode
}

// check refuses a path now that would fail after the job.
func (f outputFile) check() error {
	if f.Path == "-" {
		return nil
	}
	// In `--json mpirun ./app`, the file name was forgotten.
	if launcher.IsName(f.Path) || strings.HasPrefix(f.Path, "--") {
		return fmt.Errorf("--%s needs a file name before %s", f.Format, f.Path)
	}
	info, err := os.Stat(f.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case err != nil:
	case info.IsDir():
		err = unix.EISDIR
	case info.Mode().IsRegular() && info.Mode()&0o111 != 0 && looksLikeProgram(f.Path):
		return fmt.Errorf("--%s needs a file name: %s is a program", f.Format, f.Path)
	default:
		err = unix.Access(f.Path, unix.W_OK)
	}
	if err == nil && f.stream() == nil && f.replaceable() {
		err = f.checkDirectory()
	}
	return f.describe(err)
}

// checkDirectory makes and removes the temporary file that write will need.
func (f outputFile) checkDirectory() error {
	pending, err := f.pending()
	if err != nil {
		return err
	}
	return pending.Cleanup()
}

func looksLikeProgram(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var start [4]byte
	_, _ = file.Read(start[:])
	return string(start[:]) == "\x7fELF" || string(start[:2]) == "#!"
}

func (f outputFile) describe(err error) error {
	if err == nil {
		return nil
	}
	// The temporary file's name would only confuse.
	if errno := unix.Errno(0); errors.As(err, &errno) {
		err = errno
	}
	return fmt.Errorf("--%s: cannot write %s: %w", f.Format, f.Path, err)
}

// stream returns the standard stream that the path names, if any. Replacing the
// file behind one would lose the job's own output.
func (f outputFile) stream() *os.File {
	switch f.Path {
	case "-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
		return os.Stdout
	case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2":
		return os.Stderr
	}
	return nil
}

// replaceable is false for a pipe, a device or an inherited descriptor.
func (f outputFile) replaceable() bool {
	info, err := os.Stat(f.Path)
	return (err != nil || info.Mode().IsRegular()) && !strings.HasPrefix(f.Path, "/dev/fd/")
}

// noteExisting remembers the file that is to be replaced, which may be removed before then.
func (f *outputFile) noteExisting() {
	target, err := filepath.EvalSymlinks(f.Path)
	if err != nil || f.stream() != nil || !f.replaceable() {
		return
	}
	if info, err := os.Stat(target); err == nil {
		f.target = target
		f.mode = info.Mode().Perm()
	}
}

// removeExisting removes what an earlier run wrote, or this one before it ended.
func (f outputFile) removeExisting() {
	if f.stream() == nil && f.replaceable() {
		_ = os.Remove(cmp.Or(f.target, f.Path))
	}
}

func (f outputFile) pending() (*renameio.PendingFile, error) {
	path := cmp.Or(f.target, f.Path)
	permissions := renameio.WithPermissions(0o666)
	if f.target != "" {
		permissions = renameio.WithStaticPermissions(f.mode)
	}
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), permissions)
}

// write replaces the file in one step, so that no reader sees half of it.
func (f outputFile) write(render func(io.Writer) error) error {
	buffered := func(w io.Writer) error {
		buffer := bufio.NewWriter(w)
		if err := render(buffer); err != nil {
			return err
		}
		return buffer.Flush()
	}
	if stream := f.stream(); stream != nil {
		return f.describe(buffered(stream))
	}
	if !f.replaceable() {
		file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			err = errors.Join(buffered(file), file.Close())
		}
		return f.describe(err)
	}
	pending, err := f.pending()
	if err != nil {
		return f.describe(err)
	}
	defer func() { _ = pending.Cleanup() }()
	if err = buffered(pending); err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	return f.describe(err)
}
