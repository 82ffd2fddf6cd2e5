package hostlist

import (
	"strconv"
	"strings"
)

// WithRepeatMark tells the nth node of one name from the first, as in "n1#2".
func WithRepeatMark(name string, n int) string { return name + "#" + strconv.Itoa(n) }

// WithoutRepeatMark returns the name that can be contacted.
func WithoutRepeatMark(name string) string {
	plain, _, _ := strings.Cut(name, "#")
	return plain
}
