package launcher

import (
	"slices"
	"strings"
)

// option is one launcher option, named without its dashes.
type option struct {
	name   string
	values []string
	// words are the option and its values as they were typed.
	words []string
}

// value returns the first value, or "".
func (o option) value() string {
	if len(o.values) == 0 {
		return ""
	}
	return o.values[0]
}

// segment is one program of an MPMD line, with its options.
type segment struct {
	// start is its position among the launcher's arguments.
	start   int
	options []option
	command []string
}

// grammar reads the option at the start of args. An option that it does not
// know is returned with one word and known false.
type grammar func(args []string) (o option, known bool)

// names is a list of option names, separated by spaces and line ends.
type names string

func (n names) has(name string) bool { return slices.Contains(strings.Fields(string(n)), name) }

// dashed reads "-name", "--name" or "--name=value" with up to count values.
func dashed(args []string, count func(name string) (n int, known bool)) (option, bool) {
	name, value, attached := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
	o := option{name: name}
	n, known := count(name)
	if attached {
		o.values, n, known = []string{value}, max(0, n-1), true
	}
	o.words = args[:min(1+n, len(args))]
	o.values = append(o.values, o.words[1:]...)
	return o, known
}

// segments cuts a launcher's arguments at each lone colon.
func (p *Plan) segments(args []string, next grammar) []segment {
	var segments []segment
	for i := 0; i < len(args); i++ {
		s := segment{start: i}
		for i < len(args) && strings.HasPrefix(args[i], "-") {
			if args[i] == "--" {
				i++
				break
			}
			o, known := next(args[i:])
			if !known && p.isValue(args[i+1:]) {
				o.words, o.values = args[i:i+2], args[i+1:i+2]
			}
			s.options = append(s.options, o)
			i += len(o.words)
		}
		first := i
		for i < len(args) && args[i] != ":" {
			i++
		}
		if s.command = args[first:i]; len(s.command) > 0 {
			p.addProgram(s.command)
		}
		segments = append(segments, s)
	}
	return segments
}

// isValue guesses whether the word after an unknown option belongs to it: it
// does unless it could be the program.
func (p *Plan) isValue(rest []string) bool {
	if len(rest) < 2 || rest[0] == ":" || strings.HasPrefix(rest[0], "-") || strings.HasPrefix(rest[0], "./") {
		return false
	}
	_, errPath := p.lookPath(rest[0])
	_, errHere := p.lookPath("./" + rest[0])
	return errPath != nil && errHere != nil
}

func (p *Plan) addProgram(command []string) {
	p.Programs = append(p.Programs, command[0])
	if command[0] == "env" {
		for _, word := range command[1:] {
			if !isAssignment(word) {
				break
			}
			p.Settings = append(p.Settings, word)
		}
	}
}

// fileSegments reads a file that holds one segment on each line.
func (p *Plan) fileSegments(path string, next grammar) []segment {
	var segments []segment
	for _, line := range p.readLines(path) {
		segments = append(segments, p.segments(strings.Fields(line), next)...)
	}
	return segments
}
