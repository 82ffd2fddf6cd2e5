package agent

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/hostlist"
)

const (
	maxFrameSize   = partSize + 100
	maxOpenFrames  = 8
	maxParts       = 1024
	maxMessageSize = 8 << 20
	// absentWord begins the frame that the start script prints in an agent's place.
	absentWord = "absent:"
)

// decoder turns a launcher's output back into messages. It is an io.Writer, and
// never fails: whatever is not a whole frame is someone else's text.
type decoder struct {
	onMessage func(agent string, m *message)
	// onAbsent gets a node's name, and what its ibwrap said to --version.
	onAbsent func(name, found string)

	// open holds the frames that have begun, innermost last.
	open     [][]byte
	senders  map[string]*sender
	inflater io.ReadCloser
	text     bytes.Buffer
}

// sender is the state of one agent's stream.
type sender struct {
	dictionary     []byte
	done, sequence int
	parts          []string
}

func (d *decoder) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		i := bytes.IndexAny(rest, string([]byte{frameStart, frameEnd, '\n', '\r'}))
		if i < 0 {
			d.extend(rest)
			break
		}
		d.extend(rest[:i])
		switch last := len(d.open) - 1; {
		case rest[i] == frameStart:
			d.open = append(d.open[max(0, last+2-maxOpenFrames):], nil)
		case rest[i] == frameEnd && last >= 0:
			d.frame(string(d.open[last]))
			d.open = d.open[:last]
		}
		rest = rest[i+1:]
	}
	return len(data), nil
}

func (d *decoder) extend(text []byte) {
	last := len(d.open) - 1
	if last < 0 {
		return
	}
	if len(d.open[last])+len(text) > maxFrameSize {
		d.open = d.open[:last]
		return
	}
	d.open[last] = append(d.open[last], text...)
}

func (d *decoder) frame(frame string) {
	frame, ours := strings.CutPrefix(frame, framePrefix)
	if !ours {
		return
	}
	if notice, absent := strings.CutPrefix(frame, absentWord); absent {
		name, found, _ := strings.Cut(notice, ":")
		d.onAbsent(name, found)
		return
	}
	fields := strings.Split(frame, ".")
	if len(fields) != 5 {
		return
	}
	sequence, errSequence := strconv.Atoi(fields[1])
	part, errPart := strconv.Atoi(fields[2])
	parts, errParts := strconv.Atoi(fields[3])
	if errors.Join(errSequence, errPart, errParts) != nil || part < 0 || part >= parts || parts > maxParts {
		return
	}
	s := d.sender(fields[0])
	if s == nil || sequence <= s.done {
		return
	}
	if sequence != s.sequence || parts != len(s.parts) {
		s.sequence, s.parts = sequence, make([]string, parts)
	}
	// A second copy mends a part that the first one lost or damaged.
	if s.parts[part] = fields[4]; slices.Contains(s.parts, "") {
		return
	}
	if m := d.decode(s); m != nil {
		s.done, s.parts = sequence, nil
		d.onMessage(fields[0], m)
	}
}

func (d *decoder) sender(id string) *sender {
	if d.senders == nil {
		d.senders = map[string]*sender{}
	}
	if d.senders[id] == nil && len(d.senders) < 2*hostlist.MaxHosts {
		d.senders[strings.Clone(id)] = &sender{}
	}
	return d.senders[id]
}

func (d *decoder) decode(s *sender) *message {
	compressed := base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(strings.Join(s.parts, "")))
	var err error
	if reusable, ok := d.inflater.(zlib.Resetter); ok {
		err = reusable.Reset(compressed, s.dictionary)
	} else {
		d.inflater, err = zlib.NewReaderDict(compressed, s.dictionary)
	}
	if err != nil {
		return nil
	}
	d.text.Reset()
	if _, err := d.text.ReadFrom(io.LimitReader(d.inflater, maxMessageSize)); err != nil {
		return nil
	}
	var m message
	if json.Unmarshal(d.text.Bytes(), &m) != nil || m.Snapshot == nil || m.Snapshot.Validate() != nil {
		return nil
	}
	if (m.Hello != nil) != (s.dictionary == nil) {
		return nil
	}
	if m.Hello != nil {
		s.dictionary = bytes.Clone(d.text.Bytes())
	}
	return &m
}
