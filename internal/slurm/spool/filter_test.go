package spool

import (
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.Local)
	for text, want := range map[string]string{"7d": "2026-03-03 12:00:00", "90m": "2026-03-10 10:30:00", "2026-01-31": "2026-01-31 00:00:00"} {
		if got, err := ParseTime(text, now); err != nil || got.Format(time.DateTime) != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
	if _, err := ParseTime("01/02/2026", now); err == nil {
		t.Error("an ambiguous date was accepted")
	}
}
