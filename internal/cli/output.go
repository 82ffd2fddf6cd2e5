package cli

import (
	"bufio"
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

// output is a file that the user asked for, or "-" for stdout.
type output struct{ flag, path string }

// check refuses a path now that would fail after the job.
func (o output) check() error {
	var err error
	switch info, statErr := os.Stat(o.path); {
	case o.path == "-":
	case launcher.IsName(o.path) || strings.HasPrefix(o.path, "--"):
		return fmt.Errorf("--%s needs a file name before %s", o.flag, o.path)
	case statErr == nil && info.IsDir():
		err = unix.EISDIR
	case statErr == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && looksLikeProgram(o.path):
		return fmt.Errorf("--%s needs a file name: %s is a program", o.flag, o.path)
	case statErr == nil:
		err = unix.Access(o.path, unix.W_OK)
	case !errors.Is(statErr, fs.ErrNotExist):
		err = statErr
	}
	if err == nil && o.stream() == nil && o.replaceable() {
		var pending *renameio.PendingFile
		if pending, err = o.pending(); err == nil {
			err = pending.Cleanup()
		}
	}
	return o.describe(err)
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

func (o output) describe(err error) error {
	if err == nil {
		return nil
	}
	// The temporary file's name would only confuse.
	if errno := unix.Errno(0); errors.As(err, &errno) {
		err = errno
	}
	return fmt.Errorf("--%s: cannot write %s: %w", o.flag, o.path, err)
}

// stream returns the standard stream that the path names, if any. Replacing the
// file behind one would lose the job's own output.
func (o output) stream() *os.File {
	switch o.path {
	case "-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
		return os.Stdout
	case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2":
		return os.Stderr
	}
	return nil
}

// replaceable is false for a pipe, a device or an inherited descriptor.
func (o output) replaceable() bool {
	info, err := os.Stat(o.path)
	return (err != nil || info.Mode().IsRegular()) && !strings.HasPrefix(o.path, "/dev/fd/")
}

func (o output) pending() (*renameio.PendingFile, error) {
	path := o.path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
}

// write replaces the file in one step, so that no reader sees half of it.
func (o output) write(render func(io.Writer) error) error {
	buffered := func(w io.Writer) error {
		buffer := bufio.NewWriter(w)
		if err := render(buffer); err != nil {
			return err
		}
		return buffer.Flush()
	}
	if stream := o.stream(); stream != nil {
		return o.describe(buffered(stream))
	}
	if !o.replaceable() {
		file, err := os.OpenFile(o.path, os.O_WRONLY|os.O_APPEND, 0)
		if err == nil {
			err = errors.Join(buffered(file), file.Close())
		}
		return o.describe(err)
	}
	pending, err := o.pending()
	if err != nil {
		return o.describe(err)
	}
	defer func() { _ = pending.Cleanup() }()
	if err = buffered(pending); err == nil {
		err = pending.CloseAtomicallyReplace()
	}
	return o.describe(err)
}
