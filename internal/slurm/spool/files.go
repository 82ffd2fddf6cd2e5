package spool

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// A listing opens a few files for every job, and spends most of its time on that. So
// it uses the system's calls directly: os.File makes three more for each file, and
// a whole path has the kernel look up each of its directories again.

// headSize holds the summary of most entries.
const headSize = 4 << 10

var buffers = sync.Pool{New: func() any { return new([headSize]byte) }}

// readJobDir visits the names in a job's directory in order, each with a function that reads that entry.
func readJobDir(dir spoolDir, visit func(name string, read func(entryPart) (*entry, error))) error {
	fd, err := openAt(unix.AT_FDCWD, dir.path, unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	names, err := namesIn(fd)
	for _, name := range names {
		visit(name, func(part entryPart) (*entry, error) { return readEntryAt(fd, name, dir.owner, part) })
	}
	return err
}

func namesIn(dirFD int) (names []string, err error) {
	buffer, _ := buffers.Get().(*[headSize]byte)
	defer buffers.Put(buffer)
	for {
		n, err := uninterrupted(func() (int, error) { return unix.ReadDirent(dirFD, buffer[:]) })
		if n <= 0 {
			slices.Sort(names)
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

func readEntry(path string, owner int, part entryPart) (*entry, error) {
	return readEntryAt(unix.AT_FDCWD, path, owner, part)
}

// readEntryAt accepts only a regular file that root or the spool's owner wrote.
func readEntryAt(dirFD int, name string, owner int, part entryPart) (*entry, error) {
	fd, err := openAt(dirFD, name, unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var status unix.Stat_t
	if err := unix.Fstat(fd, &status); err != nil {
		return nil, err
	}
	trusted := status.Uid == 0 || int(status.Uid) == owner
	if status.Mode&unix.S_IFMT != unix.S_IFREG || !trusted {
		return nil, errors.New("not a file of the spool's owner")
	}
	if status.Size > maxEntrySize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxEntrySize>>20)
	}
	size := int(status.Size)

	buffer, _ := buffers.Get().(*[headSize]byte)
	defer buffers.Put(buffer)
	text := buffer[:min(size, headSize)]
	if err := readAt(fd, text, 0); err != nil {
		return nil, err
	}
	lineEnd := bytes.IndexByte(text, '\n')
	hasSummary := lineEnd >= 0 && lineEnd+len(secondLineStart) < len(text)
	if len(text) < size && (part == wholeEntry || !hasSummary) {
		text = make([]byte, size)
		if err := readAt(fd, text, 0); err != nil {
			return nil, err
		}
	}
	// A listing decodes only the first line, and must not count a file torn after it.
	const ending = "}\n"
	tail := text
	if len(text) < size {
		tail = make([]byte, len(ending))
		if err := readAt(fd, tail, size-len(ending)); err != nil {
			return nil, err
		}
	}
	if !bytes.HasSuffix(tail, []byte(ending)) {
		return nil, errTorn
	}
	return decodeEntry(text, part)
}

func openAt(dirFD int, name string, flags int) (fd int, err error) {
	return uninterrupted(func() (int, error) { return unix.Openat(dirFD, name, flags|unix.O_RDONLY|unix.O_CLOEXEC, 0) })
}

// readAt fills text, or fails.
func readAt(fd int, text []byte, offset int) error {
	n, err := uninterrupted(func() (int, error) { return unix.Pread(fd, text, int64(offset)) })
	if err == nil && n < len(text) {
		return errTorn
	}
	return err
}

// uninterrupted repeats a call that one of the runtime's signals cut short, as happens on network file systems.
func uninterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
