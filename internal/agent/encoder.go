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
const (
	frameStart  = '@'
	frameEnd    = '$'
	framePrefix = "iw1:"
	// partSize keeps a tagged line within the 1 KiB that srun keeps whole.
	partSize = 880
)

type encoder struct {
	out        io.Writer
	id         string
	sequence   int
	compressed bytes.Buffer
	compressor *zlib.Writer
}

func newEncoder(out io.Writer) *encoder {
	e := &encoder{out: out, id: rand.Text()[:12]}
	e.compressor = zlib.NewWriter(&e.compressed)
	return e
}

func (e *encoder) send(m *message) error {
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	e.compressed.Reset()
	e.compressor.Reset(&e.compressed)
	_, err = e.compressor.Write(text)
	if err = errors.Join(err, e.compressor.Close()); err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(base64.RawStdEncoding.AppendEncode(nil, e.compressed.Bytes()), partSize))
	e.sequence++
	// The two that a verdict rests on go twice.
	copies := 1
	if m.Hello != nil || m.Last {
		copies = 2
	}
	for range copies {
		for i, part := range parts {
			_, err := fmt.Fprintf(e.out, "%c%s%s.%d.%d.%d.%s%c\n", frameStart, framePrefix, e.id, e.sequence, i, len(parts), part, frameEnd)
			if err != nil {
				return err
			}
		}
	}
	if m.Hello != nil {
		e.compressor, err = zlib.NewWriterLevelDict(&e.compressed, zlib.DefaultCompression, text)
	}
	return err
}
