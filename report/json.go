package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"

	"ibwrap/internal/hostlist"
	"ibwrap/report/diagnose"
)

const (
	// maxRecordSize is the largest record that Read accepts.
	maxRecordSize = 1 << 30
	// maxValueSize bounds one node, finding or other field of it.
	maxValueSize = 4 << 20
)

// WriteJSON writes the record with one node to a line. A node at a time keeps
// memory small for a large job.
func (r *Record) WriteJSON(w io.Writer) error {
	head := *r
	head.Nodes = nil
	if head.Findings == nil {
		head.Findings = []diagnose.Finding{}
	}
	text, err := json.MarshalIndent(&head, "", "  ")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	_, _ = out.Write(bytes.TrimSuffix(text, []byte("null\n}")))
	_ = out.WriteByte('[')
	for i := range r.Nodes {
		if text, err = json.Marshal(&r.Nodes[i]); err != nil {
			return err
		}
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_, _ = out.WriteString("\n    ")
		_, _ = out.Write(text)
	}
	// A bufio.Writer keeps its first error for Flush.
	_, _ = out.WriteString("\n  ]\n}\n")
	return out.Flush()
}

// Read decodes a record that WriteJSON wrote. It checks each node as it comes,
// so that a file that is no record is refused before it fills memory.
func Read(source io.Reader) (*Record, error) {
	in := &valueLimit{source: io.LimitReader(source, maxRecordSize)}
	in.decoder = json.NewDecoder(in)
	var r Record
	if err := in.readRecord(&r); err != nil {
		return nil, fmt.Errorf("not a usable ibwrap record: %w", err)
	}
	if r.Schema != recordSchema || r.Profile == nil || !slices.Contains(allVerdicts, r.Verdict) {
		return nil, errors.New(`not an ibwrap record: "schema", "verdict" or "profile" is missing`)
	}
	return &r, nil
}

// valueLimit is a decoder that refuses any one value past maxValueSize.
type valueLimit struct {
	source  io.Reader
	decoder *json.Decoder
	read    int64
}

func (v *valueLimit) Read(buffer []byte) (int, error) {
	if v.read-v.decoder.InputOffset() > maxValueSize {
		return 0, fmt.Errorf("one entry is larger than the limit of %s", humanize.IBytes(maxValueSize))
	}
	n, err := v.source.Read(buffer[:min(len(buffer), 64<<10)])
	v.read += int64(n)
	return n, err
}

func (v *valueLimit) expect(delimiter json.Delim) error {
	token, err := v.decoder.Token()
	if err == nil && token != delimiter {
		err = fmt.Errorf("expected %q at byte %d", delimiter, v.decoder.InputOffset())
	}
	return err
}

func (v *valueLimit) readRecord(r *Record) error {
	const maxKeys = 256
	err := v.expect('{')
	for keys := 0; err == nil && v.decoder.More(); keys++ {
		var token json.Token
		if token, err = v.decoder.Token(); err != nil {
			break
		}
		switch key, _ := token.(string); {
		case keys > maxKeys:
			err = errors.New("too many keys")
		case key == "nodes":
			r.Nodes, err = readList(v, validateNode)
		case key == "findings":
			r.Findings, err = readList(v, validateFinding)
		default:
			err = v.readField(r, key)
		}
	}
	if err != nil {
		return err
	}
	return v.expect('}')
}

func (v *valueLimit) readField(r *Record, key string) error {
	var value json.RawMessage
	if err := v.decoder.Decode(&value); err != nil {
		return err
	}
	field, err := json.Marshal(map[string]json.RawMessage{key: value})
	if err == nil {
		err = json.Unmarshal(field, r)
	}
	if err == nil && r.Schema > recordSchema {
		err = fmt.Errorf("schema %d needs a newer ibwrap", r.Schema)
	}
	return err
}

func readList[T Node | diagnose.Finding](v *valueLimit, validate func(*T) error) ([]T, error) {
	if err := v.expect('['); err != nil {
		return nil, err
	}
	var list []T
	for v.decoder.More() {
		var item T
		if err := v.decoder.Decode(&item); err != nil {
			return nil, err
		}
		if err := validate(&item); err != nil {
			return nil, err
		}
		if list = append(list, item); len(list) > hostlist.MaxHosts {
			return nil, fmt.Errorf("more than the limit of %d nodes or findings", hostlist.MaxHosts)
		}
	}
	return list, v.expect(']')
}

func validateNode(n *Node) error {
	switch measured := n.Usage != nil; {
	case n.Host == "" || n.Verdict == "":
		return errors.New(`a node has no "host" or "verdict"`)
	case measured != (n.Before != nil) || measured != (n.After != nil):
		return fmt.Errorf("node %.60q has only part of its measurements", n.Host)
	case measured:
		return errors.Join(n.Before.Validate(), n.After.Validate())
	}
	return nil
}

func validateFinding(f *diagnose.Finding) error {
	if f.ID == "" {
		return errors.New(`a finding has no "id"`)
	}
	return nil
}
