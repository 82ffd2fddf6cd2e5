package spool

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Filter chooses among jobs. The zero Filter takes them all.
type Filter struct {
	// Since and Until bound the time at which a job ended.
	Since, Until  time.Time
	User          string
	OnlyFallbacks bool
}

// takesOutline applies all of the filter that needs no verdict.
func (f Filter) takesOutline(job *Job) bool {
	inPeriod := !job.End.Before(f.Since) && (f.Until.IsZero() || job.End.Before(f.Until))
	return inPeriod && (f.User == "" || job.User == f.User)
}

// ParseTime reads a moment in local time, or an age such as 7d. An empty text
// is the zero time.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; use 7d, 12h, 2026-01-31 or 2026-01-31T08:00", text)
}
