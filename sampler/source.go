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
)

// source is a pair of counters, as paths from the port's directory. Files
// after the first in a direction are added where they exist.
type source struct {
	name           string
	sent, received []string
	unit           unit
}

// unit is the number of bytes that one count stands for.
type unit Bytes

const (
	packetUnit unit = 0
	octets     unit = 1
	words      unit = 4
	flits      unit = 8
)

// pmaSource is the name of the counters that perfquery asks for too.
const pmaSource = "counters"

// pmaCounters are the standard InfiniBand data counters.
func pmaCounters(u unit) source {
	return sourceInDir(pmaSource, u, "port_xmit_data", "port_rcv_data")
}

// sourceInDir names counters in one directory. "a+b" is the sum of the files a and b.
func sourceInDir(dir string, u unit, sent, received string) source {
	paths := func(names string) (joined []string) {
		for name := range strings.SplitSeq(names, "+") {
			joined = append(joined, dir+"/"+name)
		}
		return joined
	}
	return source{name: strings.TrimLeft(dir, "./"), sent: paths(sent), received: paths(received), unit: u}
}

// hwCounters are a driver's own counters of a port.
func hwCounters(u unit, sent, received string) source {
	return sourceInDir("hw_counters", u, sent, received)
}

// deviceHWCounters is for drivers whose older versions count per device, not per port.
func deviceHWCounters(sent, received string) source {
	return sourceInDir("../../hw_counters", octets, sent, received)
}

// isPMA reports whether a source is the port's performance management agent.
func isPMA(s source) bool { return s.name == pmaSource }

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
		if i > 0 && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return Flow{}, err
		}
		total += count
	}
	flow, err := s.unit.flow(total)
	flow.Saturated = isPMA(*s) && total == math.MaxUint32
	return flow, err
}

// flow converts a count in this unit.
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

// readCount reads a file that holds one number. Its errors name the file from the port's directory.
func readCount(dir, file string) (uint64, error) {
	data, err := os.ReadFile(filepath.Join(dir, file))
	var pathErr *fs.PathError
	if errors.As(err, &pathErr) {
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
