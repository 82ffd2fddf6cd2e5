package hostfs

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
)

func TestAFileReadsAlikeHoweverItWasSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	for name, saved := range map[string]string{
		"clean":        "a\nb\n",
		"no last end":  "a\nb",
		"BOM and CRLF": "\ufeffa\r\nb\r\n",
		"UTF-16":       "\xff\xfea\x00\r\x00\n\x00b\x00",
	} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		var scanned []string
		errScan := ScanText(path, 100, func(line string) bool {
			scanned = append(scanned, strings.Fields(line)...)
			return true
		})
		text, err := ReadText(path, 100)
		if want := []string{"a", "b"}; err != nil || errScan != nil || !slices.Equal(strings.Fields(text), want) || !slices.Equal(scanned, want) {
			t.Errorf("%s: read %q (%v), and scanned %q (%v)", name, text, err, scanned, errScan)
		}
		if _, err := ReadText(path, 2); err == nil {
			t.Errorf("%s: it was read past the limit", name)
		}
	}
}

func TestAPipeIsLeftToTheProgramThatItIsMeantFor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadText(path, 100); err == nil {
		t.Error("it was opened")
	}
}

func TestTheScannerGetsLargeReads(t *testing.T) {
	var reader io.Reader = fullReader{iotest.OneByteReader(strings.NewReader("abcdef"))}
	if n, err := reader.Read(make([]byte, 4)); n != 4 || err != nil {
		t.Errorf("it read %d bytes: %v", n, err)
	}
}
