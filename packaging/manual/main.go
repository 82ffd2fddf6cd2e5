// Command manual writes ibwrap's man page and shell completions into a
// directory, from the same definitions as --help.
package main

import (
	"embed"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/urfave/cli/v2"

	ibwrap "ibwrap/internal/cli"
)

//go:embed templates/*
var templates embed.FS

// command is a command with the words that lead to it, as in "slurm report".
type command struct {
	*cli.Command
	Path    string
	Options []option
}

type option struct{ Name, Value, Usage, Variable string }

type manual struct {
	*cli.App
	// All has every command, and Options every option, once.
	All     []command
	Options []option
}

func (m *manual) add(parent string, commands []*cli.Command) {
	for _, c := range commands {
		entry := command{Command: c, Path: strings.TrimSpace(parent + " " + c.Name)}
		for _, flag := range c.Flags {
			documented, _ := flag.(cli.DocGenerationFlag)
			o := option{Name: flag.Names()[0], Usage: strings.ReplaceAll(documented.GetUsage(), "`", ""), Variable: documented.GetEnvVars()[0]}
			if parts := strings.Split(documented.GetUsage(), "`"); len(parts) > 1 {
				o.Value = parts[1]
			}
			entry.Options = append(entry.Options, o)
			if !slices.Contains(m.Options, o) {
				m.Options = append(m.Options, o)
			}
		}
		m.All = append(m.All, entry)
		m.add(entry.Path, c.Subcommands)
	}
}

func write(dir string) error {
	m := &manual{App: ibwrap.App()}
	m.add("", m.Commands)
	files, err := template.New("").Funcs(template.FuncMap{
		"roff":     strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`).Replace,
		"contains": strings.Contains,
	}).ParseFS(templates, "templates/*")
	if err != nil {
		return err
	}
	for _, t := range files.Templates() {
		file, err := os.Create(filepath.Join(dir, t.Name()))
		if err != nil {
			return err
		}
		if err := errors.Join(t.Execute(file, m), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual DIR")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
