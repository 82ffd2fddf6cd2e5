package sampler

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"ibwrap/internal/hostfs"
)

// readCounters refreshes the port's traffic. Each file read is a firmware
// command, so sources are searched only on a full read that has none.
func (r *portReader) readCounters(full bool) {
	p := &r.last
	var counters Counters
	var err error
	switch {
	case r.perfquery != "":
		counters, err = runPerfquery(r.perfquery, r.device, r.number)
	case r.source != nil:
		counters, err = r.source.read(r.dir)
	case full:
		counters, err = r.chooseSource()
	default:
		return
	}
	p.Problem = ""
	p.ProblemCode = problemCode(err)
	if err != nil {
		p.Counters, p.Problem = Counters{}, err.Error()
		return
	}
	if counters.Sent.below(p.Sent) || counters.Received.below(p.Received) {
		p.Resets++
	}
	p.Counters = counters
}

func (f Flow) below(earlier Flow) bool {
	return f.Bytes.Value < earlier.Bytes.Value || f.Packets.Value < earlier.Packets.Value
}

func (r *portReader) chooseSource() (Counters, error) {
	var counters Counters
	err := errOtherNamespace
	if r.adapter.driver == "siw" {
		err = errRDMAOverTCP
	} else if len(r.adapter.sources) == 0 {
		err = fmt.Errorf("the %s driver has no traffic counters", r.adapter.driver)
	}
	for i := range r.adapter.sources {
		candidate := &r.adapter.sources[i]
		read, readErr := candidate.read(r.dir)
		if readErr == nil {
			r.source, r.last.Source, counters, err = candidate, candidate.name, read, nil
			break
		}
		if !errors.Is(readErr, fs.ErrNotExist) {
			err = readErr
		}
	}
	// The kernel adds unicast_xmit_packets only where the counters have 64 bits.
	narrow := err == nil && isPMA(*r.source) && !hostfs.Exists(r.dir, "counters/unicast_xmit_packets")
	if (narrow || err != nil) && r.last.Fabric == "InfiniBand" && !r.last.Down() {
		if program := findPerfquery(); program != "" {
			if wide, queryErr := runPerfquery(program, r.device, r.number); queryErr == nil {
				r.perfquery, r.last.Source = program, "perfquery"
				return wide, nil
			}
		}
	}
	return counters, err
}

func (s *source) read(dir string) (Counters, error) {
	sent, err := s.readFlow(dir, s.sent)
	if err != nil {
		return Counters{}, err
	}
	received, err := s.readFlow(dir, s.received)
	return Counters{Sent: sent, Received: received}, err
}

func (s *source) readFlow(dir string, files []string) (Flow, error) {
	var total uint64
	for i, file := range files {
		count, err := readCount(dir, file)
		if err != nil && (i == 0 || !errors.Is(err, fs.ErrNotExist)) {
			return Flow{}, err
		}
		total += count
	}
	flow, err := s.unit.flow(total)
	flow.Saturated = isPMA(*s) && total == math.MaxUint32
	return flow, err
}

func (u unit) flow(count uint64) (Flow, error) {
	if u == packetUnit {
		return Flow{Packets: Known(Packets(count))}, nil
	}
	// A device that has dropped off the bus reads as all ones.
	if count >= math.MaxUint64/uint64(u) {
		return Flow{}, fmt.Errorf("the counter holds the impossible value %d", count)
	}
	return Flow{Bytes: Known(Bytes(count) * Bytes(u))}, nil
}

func readCount(dir, file string) (uint64, error) {
	data, err := os.ReadFile(filepath.Join(dir, file))
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		return 0, fmt.Errorf("%s: %w", file, pathErr.Err)
	}
	// Slingshot writes value@timestamp.
	text, _, _ := strings.Cut(strings.TrimSpace(string(data)), "@")
	count, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s reads %.40q", file, text)
	}
	return count, nil
}

// errorCounters are those that do not rise on a healthy link, with their widths.
var errorCounters = []struct {
	file string
	bits uint
}{
	{"hw_counters/packet_seq_err", 32},
	{"hw_counters/local_ack_timeout_err", 32},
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
		counters = append(counters, ErrorCounter{filepath.Base(counter.file), count, count == 1<<counter.bits-1})
	}
	return counters
}
