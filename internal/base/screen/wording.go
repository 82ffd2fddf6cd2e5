package screen

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// NodeCount is "1 node" or "2 nodes".
func NodeCount(n int) string { return fmt.Sprint(n, " ", english.PluralWord(n, "node", "")) }

// Size writes bytes, as in "1.5 GiB".
func Size[T ~uint64 | ~float64](bytes T) string { return humanize.IBytes(uint64(bytes)) }

// BitRate writes a rate, as in "12.5 Gb/s".
func BitRate(bitsPerSecond float64) string {
	value, prefix := humanize.ComputeSI(bitsPerSecond)
	return humanize.FtoaWithDigits(value, 1) + " " + prefix + "b/s"
}

// Duration writes seconds, with as many digits as matter.
func Duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(10 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// Join joins those of the texts that are not empty.
func Join(separator string, texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), separator)
}
