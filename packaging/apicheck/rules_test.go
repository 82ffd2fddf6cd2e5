package apicheck

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"
)

// sampleModule is the path of an internal package, its source, and the source of a public package.
const sampleModule = `ibwrap/internal/health
---
package inner
type Code string
type Link struct { Lanes int; Code Code }
type base struct { Since int }
type Port struct { base; Lost int; Link *Link; note string }
func (p Port) Name() string { return p.note }
type Unreachable struct { Gone int }
---
package public
import inner "ibwrap/internal/health"
const Limit = 4
type Reading[T any] struct { Value T }
type Source interface { Read() error }
type Snapshot struct { Ports map[string][]inner.Port; Age Reading[int] }
type Twin struct { Ports map[string][]inner.Port; Age Reading[int] }
func Why(s *Snapshot, more ...int) inner.Code { return "" }
`

type onlyImport struct{ pkg *types.Package }

func (o onlyImport) Import(string) (*types.Package, error) { return o.pkg, nil }

// compile returns the public package of a module that is written as sampleModule is.
func compile(t *testing.T, module string) []*types.Package {
	t.Helper()
	check := func(path, source string, imported *types.Package) *types.Package {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, source, 0)
		must(t, err)
		pkg, err := (&types.Config{Importer: onlyImport{imported}}).Check(path, files, []*ast.File{file}, nil)
		must(t, err)
		return pkg
	}
	parts := strings.Split(module, "\n---\n")
	return []*types.Package{check("ibwrap/public", parts[2], check(parts[0], parts[1], nil))}
}

func TestOnlyWhatAnOutsideProgramNoticesIsABreach(t *testing.T) {
	const none = ""
	// Every case also moves the internal package.
	for name, c := range map[string]struct {
		replacements []string
		want         string
	}{
		"only the move":              {nil, none},
		"an internal type's name":    {[]string{"inner.Port", "inner.Health", "type Port", "type Health", "p Port", "p Health"}, none},
		"a new field":                {[]string{"Lanes int", "Lanes int; Width int"}, none},
		"an unexported field":        {[]string{"note", "remark"}, none},
		"an unreachable type":        {[]string{"Gone int", ""}, none},
		"a public type as an alias":  {[]string{"type Source interface { Read() error }", "type Source = inner.S", "type Code", "type S interface { Read() error }\ntype Code"}, none},
		"an internal field removed":  {[]string{"Lost int;", ""}, "Port.Lost: removed"},
		"an internal field retyped":  {[]string{"Lost int", "Lost uint"}, "Port.Lost: changed"},
		"a deeper field removed":     {[]string{"Lanes int;", ""}, "Link.Lanes: removed"},
		"a promoted field removed":   {[]string{"Since int", ""}, "Port.Since: removed"},
		"a field now promoted":       {[]string{"Lost int;", "", "Since int", "Since, Lost int"}, "in a literal"},
		"an internal method removed": {[]string{"Name()", "name()"}, "Port.Name: removed"},
		"an internal method retyped": {[]string{"Name()", "Name(int)"}, "Port.Name: changed"},
		"a method now of a pointer":  {[]string{"p Port", "p *Port"}, "Port.Name: removed"},
		"an underlying type":         {[]string{"Code string", "Code int", `return ""`, "return 0"}, "Code: changed from string to int"},
		"one type split in two":      {[]string{"Code Code }", "Code Other }\ntype Other string"}, "changed"},
		"no longer comparable":       {[]string{"Lanes int", "Lanes int; more []int"}, "comparable"},
		"a function removed":         {[]string{"func Why", "func why"}, "Why: removed"},
		"a parameter":                {[]string{"...int", "[]int"}, "Why: changed"},
		"another public type":        {[]string{"s *Snapshot", "s *Twin"}, "Why: changed"},
		"a constant's value":         {[]string{"= 4", "= 5"}, "Limit: changed its value"},
		"a type argument":            {[]string{"Reading[int]", "Reading[uint]"}, "Age: changed"},
		"a constraint":               {[]string{"T any", "T ~int"}, "type parameters"},
		"an interface's new method":  {[]string{"Read() error", "Read() error; Close()"}, "Source: changed"},
	} {
		t.Run(name, func(t *testing.T) {
			changed := strings.NewReplacer(append(c.replacements, "internal/health", "internal/model/reason")...).Replace(sampleModule)
			got := strings.Join(breaches(compile(t, sampleModule), compile(t, changed)), "\n")
			if (got == none) != (c.want == none) || !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
