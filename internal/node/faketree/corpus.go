package faketree

import (
	"os"
	"path/filepath"
	"testing"
)

// Corpus returns a path in the public test data, or skips the test.
func Corpus(t testing.TB, name string) string {
	dir := os.Getenv("IBWRAP_CORPUS")
	if dir == "" {
		t.Skip("IBWRAP_CORPUS does not name the directory of public test data")
	}
	return filepath.Join(dir, name)
}
