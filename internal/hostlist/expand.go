// Package hostlist expands and folds host ranges such as n[01-16],gpu3.
package hostlist

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

const (
	// MaxHosts is the most nodes that ibwrap handles in one job.
	MaxHosts = 100_000
	// maxName is the longest host name, as in DNS.
	maxName = 255
	// maxDigits is the longest number in a range, with its leading zeros.
	maxDigits = 19
)

// ErrTooMany reports a list of more than MaxHosts names.
var ErrTooMany = fmt.Errorf("more than the limit of %d hosts", MaxHosts)

// Expand returns the names in a list separated by commas or space.
func Expand(list string) ([]string, error) {
	patterns, err := Split(list)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, pattern := range patterns {
		expanded, err := expandPattern(pattern, MaxHosts-len(names))
		if err != nil {
			return nil, fmt.Errorf("%.60q: %w", pattern, err)
		}
		names = append(names, expanded...)
	}
	return names, nil
}

// Split cuts a list at the commas and spaces outside brackets.
func Split(list string) ([]string, error) {
	inside, unbalanced := false, false
	patterns := strings.FieldsFunc(list, func(r rune) bool {
		if r == '[' || r == ']' {
			unbalanced = unbalanced || inside == (r == '[')
			inside = r == '['
		}
		return !inside && strings.ContainsRune(", \t\r\n", r)
	})
	if inside || unbalanced {
		return nil, fmt.Errorf("%.60q: brackets are nested or not closed", list)
	}
	return patterns, nil
}

func expandPattern(pattern string, room int) ([]string, error) {
	if room < 1 {
		return nil, ErrTooMany
	}
	if address, err := netip.ParseAddr(strings.Trim(pattern, "[]")); err == nil && address.Is6() {
		return []string{strings.Trim(pattern, "[]")}, nil
	}
	names := []string{""}
	for rest := pattern; rest != ""; {
		literal, tail, bracket := strings.Cut(rest, "[")
		numbers := []string{""}
		rest = ""
		if bracket {
			var ranges string
			var err error
			ranges, rest, _ = strings.Cut(tail, "]")
			if numbers, err = expandRanges(ranges, room/len(names)); err != nil {
				return nil, err
			}
		}
		longer := make([]string, 0, len(names)*len(numbers))
		for _, name := range names {
			for _, number := range numbers {
				if len(name)+len(literal)+len(number) > maxName {
					return nil, fmt.Errorf("a name is longer than %d characters", maxName)
				}
				longer = append(longer, name+literal+number)
			}
		}
		names = longer
	}
	return names, nil
}

func expandRanges(ranges string, room int) ([]string, error) {
	var numbers []string
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 63)
		last, errLast := strconv.ParseUint(to, 10, 63)
		if errors.Join(errFirst, errLast) != nil || last < first || len(from) > maxDigits {
			return nil, fmt.Errorf("%.20q is not a number or a rising range", item)
		}
		if last-first >= uint64(room-len(numbers)) {
			return nil, ErrTooMany
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}
