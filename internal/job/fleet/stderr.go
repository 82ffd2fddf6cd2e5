package fleet

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

// stderrTail keeps the end of a launcher's standard error.
type stderrTail struct {
	mu   sync.Mutex
	text []byte
}

func (s *stderrTail) Write(data []byte) (int, error) {
	const keep = 2048
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = append(s.text, data...)
	s.text = bytes.Clone(s.text[max(0, len(s.text)-keep):])
	return len(data), nil
}

// lastLine returns the last line that is more than one of Open MPI's rules of dashes.
func (s *stderrTail) lastLine() string {
	const maxLength = 200
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, line := range slices.Backward(strings.Split(string(s.text), "\n")) {
		if words := strings.Trim(line, "- \t\r"); words != "" {
			return words[:min(len(words), maxLength)]
		}
	}
	return ""
}
