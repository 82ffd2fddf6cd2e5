package screen

import "testing"

func TestPrintableKeepsSpacesAndReplacesControls(t *testing.T) {
	for text, want := range map[string]string{
		"my\u00a0job\u202f1":   "my\u00a0job\u202f1",
		"a\x1b[2J\n\xff\u202e": "a\ufffd[2J\ufffd\ufffd\ufffd",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}
