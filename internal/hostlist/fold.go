package hostlist

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const digits = "0123456789"

// numbered is a name cut around its last number.
type numbered struct {
	prefix, digits, suffix string
	value                  uint64
}

func cut(name string) numbered {
	// In n12.site2.example the node's number is in the first label.
	label, _, _ := strings.Cut(name, ".")
	if strings.Trim(label, digits) == "" {
		label = name
	}
	end := strings.LastIndexAny(label, digits) + 1
	prefix := strings.TrimRight(name[:end], digits)
	value, err := strconv.ParseUint(name[len(prefix):end], 10, 63)
	if err != nil || end-len(prefix) > maxDigits || strings.Contains(name, ":") {
		return numbered{prefix: name}
	}
	return numbered{prefix, name[len(prefix):end], name[end:], value}
}

func (a numbered) compare(b numbered) int {
	return cmp.Or(cmp.Compare(a.prefix, b.prefix), cmp.Compare(a.suffix, b.suffix),
		cmp.Compare(len(a.digits), len(b.digits)), cmp.Compare(a.value, b.value))
}

// Compare orders names as people do: n2 before n10.
func Compare(a, b string) int { return cut(a).compare(cut(b)) }

// Fold writes names as ranges that Expand reads back.
func Fold(names []string) string {
	parts := make([]numbered, len(names))
	for i, name := range names {
		parts[i] = cut(name)
	}
	slices.SortFunc(parts, numbered.compare)
	parts = slices.Compact(parts)

	var patterns []string
	for len(parts) > 0 {
		first, n := parts[0], 1
		for first.digits != "" && n < len(parts) && parts[n].prefix == first.prefix && parts[n].suffix == first.suffix {
			n++
		}
		number := first.digits
		if n > 1 {
			number = "[" + foldNumbers(parts[:n]) + "]"
		}
		patterns = append(patterns, first.prefix+number+first.suffix)
		parts = parts[n:]
	}
	return strings.Join(patterns, ",")
}

func foldNumbers(parts []numbered) string {
	var ranges []string
	for len(parts) > 0 {
		first, n := parts[0], 1
		for n < len(parts) && parts[n].digits == fmt.Sprintf("%0*d", len(first.digits), first.value+uint64(n)) {
			n++
		}
		if n == 1 {
			ranges = append(ranges, first.digits)
		} else {
			ranges = append(ranges, first.digits+"-"+parts[n-1].digits)
		}
		parts = parts[n:]
	}
	return strings.Join(ranges, ",")
}

// Brief folds names into about width characters, counting those left out.
func Brief(names []string, width int) string {
	folded := Fold(names)
	if len(folded) <= width || len(names) < 2 {
		return folded
	}
	sorted := slices.SortedFunc(slices.Values(names), Compare)
	// Nodes that differ are few and matter, so keep as many names as fit.
	shown := 1
	for step := len(sorted) / 2; step > 0; step /= 2 {
		for shown+step < len(sorted) && len(briefly(sorted, shown+step)) <= width {
			shown += step
		}
	}
	return briefly(sorted, shown)
}

func briefly(sorted []string, shown int) string {
	return fmt.Sprintf("%s +%d", Fold(sorted[:shown]), len(sorted)-shown)
}
