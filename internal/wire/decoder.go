package wire

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"ibwrap/internal/hostlist"
)

const (
	maxOpenFrames  = 8
	maxMessageSize = 8 << 20
	// maxAgents allows two on every node, as when each has two names.
	maxAgents = 2 * hostlist.MaxHosts
	// delimiters are the bytes that are never part of a frame's text.
	delimiters = string(frameStart) + string(frameEnd) + "\n\r"
)

// Decoder turns a launcher's output back into messages. It is an io.Writer that
// never fails, because whatever is not a whole frame is someone else's text.
type Decoder struct {
	listener Listener
	// openFrames are those that have begun and not ended. When one line cuts
	// into another, the later frame is last.
	openFrames [][]byte
	streams    map[string]*stream
	// inflater and text are reused for every message.
	inflater io.ReadCloser
	text     bytes.Buffer
}

// stream is the state of one agent's messages.
type stream struct {
	// dictionary is the text of its first message.
	dictionary []byte
	// delivered is the sequence number of the latest whole message.
	delivered int
	// parts are those of message number sequence; a missing one is empty.
	sequence int
	parts    []string
}

// NewDecoder returns a decoder that passes what it reads to listener.
func NewDecoder(listener Listener) *Decoder {
	return &Decoder{listener: listener, streams: map[string]*stream{}}
}

func (d *Decoder) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		i := bytes.IndexAny(rest, delimiters)
		if i < 0 {
			d.extendFrame(rest)
			break
		}
		d.extendFrame(rest[:i])
		switch rest[i] {
		case frameStart:
			d.beginFrame()
		case frameEnd:
			d.endFrame()
		}
		rest = rest[i+1:]
	}
	return len(data), nil
}

func (d *Decoder) beginFrame() {
	if len(d.openFrames) == maxOpenFrames {
		// The oldest was most likely an "@" in other text, such as a mail address.
		d.openFrames = d.openFrames[1:]
	}
	d.openFrames = append(d.openFrames, nil)
}

func (d *Decoder) extendFrame(text []byte) {
	last := len(d.openFrames) - 1
	switch {
	case last < 0:
	case len(d.openFrames[last])+len(text) > maxFrameSize:
		d.openFrames = d.openFrames[:last]
	default:
		d.openFrames[last] = append(d.openFrames[last], text...)
	}
}

func (d *Decoder) endFrame() {
	last := len(d.openFrames) - 1
	if last < 0 {
		return
	}
	text, ours := strings.CutPrefix(string(d.openFrames[last]), framePrefix)
	d.openFrames = d.openFrames[:last]
	if !ours {
		return
	}
	if notice, absent := strings.CutPrefix(text, absentPrefix); absent {
		node, found, _ := strings.Cut(notice, ":")
		d.listener.Absent(node, found)
	} else if f, valid := parseFrame(text); valid {
		d.addPart(f)
	}
}

// addPart delivers the frame's message if this part completes it.
func (d *Decoder) addPart(f frame) {
	s := d.streamOf(f.agent)
	if s == nil || f.sequence <= s.delivered {
		return
	}
	if f.sequence != s.sequence || f.parts != len(s.parts) {
		s.sequence = f.sequence
		s.parts = make([]string, f.parts)
	}
	// A second copy replaces a part that the first one lost or damaged.
	s.parts[f.part] = f.payload
	if slices.Contains(s.parts, "") {
		return
	}
	if m := d.decode(s); m != nil {
		s.delivered = f.sequence
		s.parts = nil
		d.listener.Receive(f.agent, m)
	}
}

// streamOf returns nil once there are too many agents.
func (d *Decoder) streamOf(agent string) *stream {
	if d.streams[agent] == nil && len(d.streams) < maxAgents {
		// The clone lets go of the frame that the id is a part of.
		d.streams[strings.Clone(agent)] = &stream{}
	}
	return d.streams[agent]
}

// decode returns nil for a message that is damaged or out of order.
func (d *Decoder) decode(s *stream) *Message {
	text, err := d.inflate(strings.Join(s.parts, ""), s.dictionary)
	if err != nil {
		return nil
	}
	var m Message
	if json.Unmarshal(text, &m) != nil || m.Snapshot == nil || m.Snapshot.Validate() != nil {
		return nil
	}
	isFirst := s.dictionary == nil
	if isFirst != (m.Hello != nil) {
		return nil
	}
	if isFirst {
		s.dictionary = bytes.Clone(text)
	}
	return &m
}

// inflate returns a text that is valid until the next call.
func (d *Decoder) inflate(payload string, dictionary []byte) ([]byte, error) {
	compressed := base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(payload))
	var err error
	if reusable, ok := d.inflater.(zlib.Resetter); ok {
		err = reusable.Reset(compressed, dictionary)
	} else {
		d.inflater, err = zlib.NewReaderDict(compressed, dictionary)
	}
	if err != nil {
		return nil, err
	}
	d.text.Reset()
	_, err = d.text.ReadFrom(io.LimitReader(d.inflater, maxMessageSize))
	return d.text.Bytes(), err
}
