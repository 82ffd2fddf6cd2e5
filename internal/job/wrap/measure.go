package wrap

import (
	"ibwrap/launcher"
	"ibwrap/report"
)

// Measure runs a job of ibwrap's own, and returns its record unpublished. The record
// is nil if the job did not start or could not be measured.
func Measure(job process, options Options) (*report.Record, launcher.Status, error) {
	kept := &keeper{}
	options.Publisher = kept
	options.noWarning = true
	status, err := runObserved(job, options)
	return kept.record, status, err
}

// keeper is a Publisher that only keeps the final record.
type keeper struct{ record *report.Record }

func (k *keeper) RemoveStale() {}

func (k *keeper) Publish(record *report.Record) error {
	k.record = record
	return nil
}

func (k *keeper) PublishInterim(*report.Record) error { return nil }

// StatusOfStartError returns how ibwrap exits if it cannot start its own job's launcher.
func StatusOfStartError(err error) launcher.Status { return statusOfStartError(err) }
