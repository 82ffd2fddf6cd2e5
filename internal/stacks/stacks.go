// Package stacks reads profiles/stacks.yaml: each MPI's settings and fixes.
package stacks

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"ibwrap/launcher"
	"ibwrap/profiles"
)

// Knowledge is the whole file, which explains its own keys.
type Knowledge struct {
	Stacks     []Stack
	Layers     []Layer
	UCXRebuild string `yaml:"ucx_rebuild"`
	Providers  map[string]string
	Settings   []Setting
	Files      []File
	Strict     []Strict
}

// Stack is one MPI implementation.
type Stack struct {
	ID                          StackID
	Name, Path, Launch, Rebuild string
	Alternatives                string
	OneInterface                string `yaml:"one_interface"`
	Symbols, Wiring, Show       []string
	BuiltIn                     []string `yaml:"built_in"`
	Select                      []Selection
}

// Selection is how to make a stack use one layer.
type Selection struct {
	Layer LayerID
	Set   []string
}

// Layer is a library or component that can drive RDMA.
type Layer struct {
	ID    LayerID
	Name  string
	Files []string
}

// Setting is a variable that bears on the transport.
type Setting struct {
	Name, Of, Effect, Use, Overruled string
	With, Without                    LayerID
	Devices                          bool
	Disables                         Pattern
	AsksRDMA                         Pattern `yaml:"asks_rdma"`
	AsksTCP                          Pattern `yaml:"asks_tcp"`
}

// File is a place that settings are read from.
type File struct {
	Path, Prefix string
	Final        bool
}

// Strict is a setting that forbids TCP. Without a Value it is only checked.
type Strict struct {
	Name, Value string
	Already     Pattern
	Families    []launcher.Family
}

// Pattern is a regular expression for a setting's value. An empty one matches nothing.
type Pattern string

// Matches ignores letter case and spaces.
func (p Pattern) Matches(value string) bool {
	return p != "" && regexp.MustCompile(string(p)).MatchString(strings.ToLower(strings.ReplaceAll(value, " ", "")))
}

// Known returns the embedded knowledge, parsed on first use.
var Known = sync.OnceValue(func() *Knowledge {
	decoder := yaml.NewDecoder(strings.NewReader(profiles.StackData()))
	decoder.KnownFields(true)
	var knowledge Knowledge
	if err := decoder.Decode(&knowledge); err != nil {
		panic(err)
	}
	return &knowledge
})

// Stack returns the stack with that id, or the zero Stack.
func (k *Knowledge) Stack(id StackID) Stack {
	return find(k.Stacks, func(s Stack) bool { return s.ID == id })
}

// Layer returns the layer with that id, or the zero Layer.
func (k *Knowledge) Layer(id LayerID) Layer {
	return find(k.Layers, func(l Layer) bool { return l.ID == id })
}

// Setting returns the setting of that name, or the zero Setting.
func (k *Knowledge) Setting(name string) Setting {
	return find(k.Settings, func(s Setting) bool { return s.Name == name })
}

// LayersOf returns the ids of the layers that the named files belong to.
func (k *Knowledge) LayersOf(fileNames []string) []string {
	var ids []string
	for _, layer := range k.Layers {
		if slices.ContainsFunc(fileNames, func(name string) bool {
			return slices.ContainsFunc(layer.Files, func(start string) bool { return strings.HasPrefix(name, start) })
		}) {
			ids = append(ids, string(layer.ID))
		}
	}
	return ids
}

// IsAlternative reports whether the named file is one of several components
// among which a stack chooses.
func (k *Knowledge) IsAlternative(fileName string) bool {
	return slices.ContainsFunc(k.Stacks, func(s Stack) bool {
		return s.Alternatives != "" && strings.HasPrefix(fileName, s.Alternatives)
	})
}

func find[T any](list []T, match func(T) bool) (found T) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		found = list[i]
	}
	return found
}
