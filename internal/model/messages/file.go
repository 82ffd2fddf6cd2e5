package messages

import (
	"io"
	"os"
	"syscall"
)

// endSize is how much is read at each end of a job's output. The libraries speak
// when the job starts and when it fails, and its report must not wait for the rest.
const endSize = 8 << 20

// ReadEnds adds the start and the end of what a regular file has after an offset.
// A file that cannot be read adds nothing.
func (l *Log) ReadEnds(path string, offset int64) {
	// Even opening a pipe would release its writer.
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return
	}
	defer file.Close()
	if size := info.Size() - offset; size > 2*endSize {
		_ = l.Read(io.NewSectionReader(file, offset, endSize))
		offset += size - endSize
	}
	_ = l.Read(io.NewSectionReader(file, offset, max(0, info.Size()-offset)))
}
