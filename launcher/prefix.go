package launcher

import (
	"path/filepath"
	"slices"
	"strings"

	"ibwrap/internal/environ"
)

// prefix is a command that runs the rest of its line.
type prefix struct {
	// valued are the options whose value is the next word.
	valued string
	// operands is the number of words between the options and the command.
	operands int
}

var prefixes = map[string]prefix{
	"env":     {valued: "-u --unset -C --chdir"},
	"time":    {valued: "-f --format -o --output"},
	"nice":    {valued: "-n --adjustment"},
	"ionice":  {valued: "-c --class -n --classdata"},
	"nohup":   {},
	"setsid":  {},
	"stdbuf":  {valued: "-i -o -e --input --output --error"},
	"timeout": {valued: "-k --kill-after -s --signal", operands: 1},
	"taskset": {operands: 1},
	"numactl": {valued: "-N -m -C -i -p --cpunodebind --membind --physcpubind --interleave --preferred"},
	"prlimit": {},
}

// skipPrefixes moves the plan's index to the command that they end in.
func (p *Plan) skipPrefixes() {
	for {
		name := filepath.Base(p.argv[p.index])
		grammar, ok := prefixes[name]
		if !ok {
			return
		}
		i := p.index + 1
		for ; i < len(p.argv) && strings.HasPrefix(p.argv[i], "-"); i++ {
			option, value, _ := strings.Cut(p.argv[i], "=")
			if slices.Contains(strings.Fields(grammar.valued), p.argv[i]) && i+1 < len(p.argv) {
				i++
				value = p.argv[i]
			}
			if name == "env" {
				p.applyEnvOption(option, value)
			}
		}
		for ; name == "env" && i < len(p.argv) && strings.Contains(p.argv[i], "="); i++ {
			p.env = p.env.With(p.argv[i])
			p.Settings = append(p.Settings, p.argv[i])
		}
		if i += grammar.operands; i >= len(p.argv) {
			return
		}
		p.index = i
	}
}

func (p *Plan) applyEnvOption(option, value string) {
	switch option {
	case "-", "-i", "--ignore-environment":
		p.env = environ.List{}
	case "-u", "--unset":
		p.env = p.env.Without(value + "=")
	case "-C", "--chdir":
		p.dir, _ = filepath.Abs(p.inDir(value))
	}
}

// inDir returns a path as the launcher will see it.
func (p *Plan) inDir(path string) string {
	if p.dir == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.dir, path)
}
