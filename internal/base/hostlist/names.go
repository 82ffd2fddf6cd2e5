package hostlist

import (
	"net/netip"
	"strconv"
	"strings"
)

// Safe reports whether a host or user name is plain enough that no shell,
// ssh or launcher can take it for an option, a path or code.
func Safe(name string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" + digits
	if name == "" || len(name) > maxName {
		return false
	}
	beginsPlainly := strings.Contains(plain, name[:1])
	return beginsPlainly && strings.Trim(name, plain+".-:") == ""
}

// Short returns a name in lower case and without its domain. An address stays whole.
func Short(name string) string {
	if _, err := netip.ParseAddr(name); err != nil {
		name, _, _ = strings.Cut(name, ".")
	}
	return strings.ToLower(name)
}

// Same reports whether two spellings name one host: n1 is N1.example, but
// worker.1.example is not worker.2.example.
func Same(a, b string) bool {
	return strings.EqualFold(a, b) || strings.EqualFold(a, Short(b)) || strings.EqualFold(Short(a), b)
}

// WithRepeatMark tells the nth node of one name from the first, as in "n1#2".
func WithRepeatMark(name string, n int) string { return name + "#" + strconv.Itoa(n) }

// WithoutRepeatMark returns the name that can be contacted.
func WithoutRepeatMark(name string) string {
	plain, _, _ := strings.Cut(name, "#")
	return plain
}
