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
	inBrackets := false
	unbalanced := false
	patterns := strings.FieldsFunc(list, func(r rune) bool {
		switch r {
		case '[':
			unbalanced = unbalanced || inBrackets
			inBrackets = true
		case ']':
			unbalanced = unbalanced || !inBrackets
			inBrackets = false
		}
		return !inBrackets && strings.ContainsRune(", \t\r\n", r)
	})
	if inBrackets || unbalanced {
		return nil, fmt.Errorf("%.60q: brackets are nested or not closed", list)
	}
	return patterns, nil
}

// expandPattern returns the names of one pattern such as r[1-2]n[1,3], or
// ErrTooMany if there are more than limit.
func expandPattern(pattern string, limit int) ([]string, error) {
	if limit < 1 {
		return nil, ErrTooMany
	}
	unbracketed := strings.Trim(pattern, "[]")
	if address, err := netip.ParseAddr(unbracketed); err == nil && address.Is6() {
		return []string{unbracketed}, nil
	}
	// Each turn extends every name by the next literal text and the range after it.
	names := []string{""}
	rest := pattern
	for rest != "" {
		literal, afterOpen, hasRange := strings.Cut(rest, "[")
		ranges, afterClose, _ := strings.Cut(afterOpen, "]")
		rest = afterClose

		numbers := []string{""}
		var err error
		if hasRange {
			numbers, err = expandRanges(ranges, limit/len(names))
			if err != nil {
				return nil, err
			}
		}
		names, err = extendNames(names, literal, numbers)
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// extendNames returns every name followed by the literal and each of the numbers.
func extendNames(names []string, literal string, numbers []string) ([]string, error) {
	extended := make([]string, 0, len(names)*len(numbers))
	for _, name := range names {
		for _, number := range numbers {
			if len(name)+len(literal)+len(number) > maxName {
				return nil, fmt.Errorf("a name is longer than %d characters", maxName)
			}
			extended = append(extended, name+literal+number)
		}
	}
	return extended, nil
}

// expandRanges turns "1,08-10" into 1, 08, 09 and 10, or ErrTooMany if there are more than limit.
func expandRanges(ranges string, limit int) ([]string, error) {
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
		if last-first >= uint64(limit-len(numbers)) {
			return nil, ErrTooMany
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}
