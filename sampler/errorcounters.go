package sampler

import (
	"errors"
	"io/fs"
	"path/filepath"
)

// errorCounters are those that do not rise on a healthy link, with their widths.
var errorCounters = []struct {
	file string
	bits uint
}{
	{"hw_counters/packet_seq_err", 32},
	{"hw_counters/local_ack_timeout_err", 32},
	{"hw_counters/retry_exceeded_err", 63},
	{"hw_counters/req_cqe_error", 32},
	{"hw_counters/req_cqe_flush_error", 32},
	{"hw_counters/link_downed", 63},
	{"counters/link_downed", 8},
	{"counters/link_error_recovery", 8},
	{"counters/symbol_error", 16},
	{"counters/port_rcv_errors", 16},
	{"counters/port_rcv_remote_physical_errors", 16},
	{"counters/port_xmit_discards", 16},
	{"counters/local_link_integrity_errors", 4},
	{"counters/excessive_buffer_overrun_errors", 4},
}

// readErrors returns the error counters that a port has.
func readErrors(dir string) []ErrorCounter {
	var counters []ErrorCounter
	for _, counter := range errorCounters {
		count, err := readCount(dir, counter.file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			// Restricted functions refuse them all, and log each refusal.
			break
		}
		maximum := uint64(1)<<counter.bits - 1
		counters = append(counters, ErrorCounter{Name: filepath.Base(counter.file), Count: count, Full: count == maximum})
	}
	return counters
}
