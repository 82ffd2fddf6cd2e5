package agent

import (
	"bytes"
	"compress/zlib"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"ibwrap/sampler"
)

// A message travels as frames, one to a line:
//
//	@iw1:AGENT.SEQUENCE.PART.PARTS.BASE64$
//
// Launchers put tags before a line, login scripts print between lines, and two
// nodes' lines can cut into each other, so a frame marks its own start and end.
// The payload is zlib-compressed JSON. Later messages use the first as their
// dictionary, which makes them a few hundred bytes, and zlib's checksum rejects
// any that were damaged.
//
// On a node that lacks this ibwrap, the start script prints instead:
//
//	@iw1:absent:NODE:VERSION FOUND$
const (
	frameStart   = '@'
	frameEnd     = '$'
	framePrefix  = "iw1:"
	absentPrefix = "absent:"
	// partSize keeps a tagged line within the 1 KiB that srun keeps whole.
	partSize     = 880
	maxFrameSize = partSize + 100
	maxParts     = 1024
)

// frame is one part of one message.
type frame struct {
	agent    string
	sequence int
	// part counts from 0 to parts-1.
	part, parts int
	payload     string
}

func (f frame) line() string {
	return fmt.Sprintf("%c%s%s.%d.%d.%d.%s%c\n",
		frameStart, framePrefix, f.agent, f.sequence, f.part, f.parts, f.payload, frameEnd)
}

// parseFrame reads the text between a frame's prefix and its end.
func parseFrame(text string) (f frame, valid bool) {
	fields := strings.Split(text, ".")
	if len(fields) != 5 {
		return f, false
	}
	sequence, errSequence := strconv.Atoi(fields[1])
	part, errPart := strconv.Atoi(fields[2])
	parts, errParts := strconv.Atoi(fields[3])
	if errors.Join(errSequence, errPart, errParts) != nil || part < 0 || part >= parts || parts > maxParts {
		return f, false
	}
	return frame{agent: fields[0], sequence: sequence, part: part, parts: parts, payload: fields[4]}, true
}

// Encoder writes one agent's messages.
type Encoder struct {
	out        io.Writer
	agent      string
	sequence   int
	compressed bytes.Buffer
	compressor *zlib.Writer
	// baseline is the first message's snapshot.
	baseline *sampler.Snapshot
}

// NewEncoder returns an encoder with a new agent id.
func NewEncoder(out io.Writer) *Encoder {
	e := &Encoder{out: out, agent: rand.Text()[:12]}
	e.compressor = zlib.NewWriter(&e.compressed)
	return e
}

// Send writes a message. The first must have a Hello.
func (e *Encoder) Send(m *Message) error {
	text, err := json.Marshal(pack(m, e.baseline))
	if err != nil {
		return err
	}
	payload, err := e.compress(text)
	if err != nil {
		return err
	}
	e.sequence++
	// The verdict rests on the first and the last message, so they are sent twice.
	copies := 1
	if m.Hello != nil || m.Last {
		copies = 2
	}
	for range copies {
		if err := e.writeFrames(payload); err != nil {
			return err
		}
	}
	if m.Hello != nil {
		e.baseline = new(*m.Snapshot)
		e.compressor, err = zlib.NewWriterLevelDict(&e.compressed, zlib.DefaultCompression, text)
	}
	return err
}

// compress returns the text compressed and in base64.
func (e *Encoder) compress(text []byte) ([]byte, error) {
	e.compressed.Reset()
	e.compressor.Reset(&e.compressed)
	_, errWrite := e.compressor.Write(text)
	if err := errors.Join(errWrite, e.compressor.Close()); err != nil {
		return nil, err
	}
	return base64.RawStdEncoding.AppendEncode(nil, e.compressed.Bytes()), nil
}

// writeFrames gives each line a write of its own, which a pipe keeps whole.
func (e *Encoder) writeFrames(payload []byte) error {
	parts := slices.Collect(slices.Chunk(payload, partSize))
	for i, part := range parts {
		f := frame{agent: e.agent, sequence: e.sequence, part: i, parts: len(parts), payload: string(part)}
		if _, err := io.WriteString(e.out, f.line()); err != nil {
			return err
		}
	}
	return nil
}
