package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"ibwrap/report"
)

// publisher writes a result as text and in each format that was asked for.
type publisher struct {
	outputs []output
	text    *os.File
	style   report.Style
}

// newPublisher checks the output flags. Text goes to that stream, unless a
// format has taken it.
func newPublisher(c *cli.Context, text *os.File) (*publisher, error) {
	p := &publisher{text: text}
	taken := map[string]string{}
	for _, flag := range []string{"json", "junit", "prometheus", "html"} {
		o := output{flag, c.String(flag)}
		if o.path == "" || !hasFlag(c.Command, flag) {
			continue
		}
		if err := o.check(); err != nil {
			return nil, err
		}
		place, _ := filepath.Abs(o.path)
		if other := taken[place]; other != "" && o.path != os.DevNull {
			return nil, fmt.Errorf("--%s and --%s cannot both be written to %s", other, flag, o.path)
		}
		if taken[place], p.outputs = flag, append(p.outputs, o); o.stream() == os.Stdout {
			p.text = os.Stderr
		}
	}
	var err error
	p.style, err = textStyle(c, p.text)
	return p, err
}

// hasFlag tells a command's own flag from the top level's, which the library
// would fill from the environment for every command.
func hasFlag(command *cli.Command, name string) bool {
	for _, flag := range command.Flags {
		if flag.Names()[0] == name {
			return true
		}
	}
	return false
}

// publish writes the files first: a closed terminal must not cost them. An
// interim record goes only where the final one can replace it.
func (p *publisher) publish(record *report.Record, interim bool) error {
	var errs []error
	for _, o := range p.outputs {
		if interim && (o.stream() != nil || !o.replaceable()) {
			continue
		}
		errs = append(errs, o.write(func(w io.Writer) error {
			switch o.flag {
			case "junit":
				return record.WriteJUnit(w, p.style.Require)
			case "prometheus":
				return record.WritePrometheus(w, strings.TrimSuffix(filepath.Base(o.path), ".prom"))
			case "html":
				return record.WriteHTML(w)
			}
			return record.WriteJSON(w)
		}))
	}
	// With stderr closed there is nobody to tell.
	if err := record.WriteText(p.text, p.style); p.text == os.Stdout {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// publishJSON is for results other than a record, which have text and JSON only.
func (p *publisher) publishJSON(render func(io.Writer) error) error {
	for _, o := range p.outputs {
		if o.flag == "json" {
			return o.write(render)
		}
	}
	return nil
}

// show publishes a finished job's record, and applies --require.
func (in *invocation) show(p *publisher, record *report.Record) error {
	if p.style.Require != "" {
		in.conclude(record.Require(p.style.Require))
	}
	return p.publish(record, false)
}
