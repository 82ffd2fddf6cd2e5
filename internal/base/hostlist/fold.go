package hostlist

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const digits = "0123456789"

// numberedName is a name split around its last number.
type numberedName struct {
	prefix, digits, suffix string
	value                  uint64
}

func splitAtNumber(name string) numberedName {
	// In n12.site2.example the node's number is in the first label, but in 10.0.0.7 it is in the last.
	label, _, _ := strings.Cut(name, ".")
	if strings.Trim(label, digits) == "" {
		label = name
	}
	end := strings.LastIndexAny(label, digits) + 1
	prefix := strings.TrimRight(name[:end], digits)
	number := name[len(prefix):end]
	value, err := strconv.ParseUint(number, 10, 63)
	isIPv6 := strings.Contains(name, ":")
	if err != nil || len(number) > maxDigits || isIPv6 {
		return numberedName{prefix: name}
	}
	return numberedName{prefix: prefix, digits: number, suffix: name[end:], value: value}
}

func (a numberedName) compare(b numberedName) int {
	return cmp.Or(cmp.Compare(a.prefix, b.prefix), cmp.Compare(a.suffix, b.suffix),
		cmp.Compare(len(a.digits), len(b.digits)), cmp.Compare(a.value, b.value))
}

// foldsWith reports whether two names differ only in their number.
func (a numberedName) foldsWith(b numberedName) bool {
	return a.digits != "" && a.prefix == b.prefix && a.suffix == b.suffix
}

// digitsPlus returns the number that is n higher, with the same zero padding.
func (a numberedName) digitsPlus(n int) string {
	return fmt.Sprintf("%0*d", len(a.digits), a.value+uint64(n))
}

// Compare orders names as people do: n2 before n10.
func Compare(a, b string) int { return splitAtNumber(a).compare(splitAtNumber(b)) }

// Fold writes names as ranges that Expand reads back.
func Fold(names []string) string {
	parts := make([]numberedName, len(names))
	for i, name := range names {
		parts[i] = splitAtNumber(name)
	}
	slices.SortFunc(parts, numberedName.compare)
	parts = slices.Compact(parts)

	var patterns []string
	for len(parts) > 0 {
		first := parts[0]
		n := 1
		for n < len(parts) && first.foldsWith(parts[n]) {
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

// foldNumbers writes sorted numbers as "1-3,9".
func foldNumbers(parts []numberedName) string {
	var ranges []string
	for len(parts) > 0 {
		first := parts[0]
		n := 1
		for n < len(parts) && parts[n].digits == first.digitsPlus(n) {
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
	// Search for the most names that fit.
	shown := 1
	for step := len(sorted) / 2; step > 0; step /= 2 {
		for shown+step < len(sorted) && len(foldFirst(sorted, shown+step)) <= width {
			shown += step
		}
	}
	return foldFirst(sorted, shown)
}

// foldFirst folds the first names and counts the rest, as in "n[1,3] +4".
func foldFirst(sorted []string, shown int) string {
	return fmt.Sprintf("%s +%d", Fold(sorted[:shown]), len(sorted)-shown)
}

// InSentence folds the names, and shortens them to half a line unless all are wanted.
func InSentence(names []string, all bool) string {
	if all {
		return Fold(names)
	}
	return Brief(names, 70)
}
