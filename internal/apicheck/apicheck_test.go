// Package apicheck holds the exported Go API to that of the release, commit
// d9e507b. It has only tests, so apidiff never reaches the product's binary.
//
// The release's API is stored in testdata as export data, so the test needs no
// git history. docs/testing.md says how to store a later release's.
package apicheck

import (
	"bytes"
	"flag"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const moduleRoot = "../.."

var publicPackages = []string{
	"ibwrap/launcher",
	"ibwrap/profiles",
	"ibwrap/report",
	"ibwrap/report/diagnose",
	"ibwrap/report/verdict",
	"ibwrap/sampler",
}

var release = flag.String("release", "", "first store the API of the checkout in this `directory` as the released one")

func TestTheReleasedAPIStillHolds(t *testing.T) {
	if *release != "" {
		for _, released := range load(t, *release) {
			store(t, released)
		}
	}
	dependOnSources(t)
	for _, current := range load(t, moduleRoot) {
		report := apidiff.Changes(stored(t, current.Path()), current)
		for _, change := range report.Changes {
			if !change.Compatible {
				t.Errorf("%s: %s", current.Path(), change.Message)
			}
		}
	}
}

// load returns the public packages of the checkout in a directory.
func load(t *testing.T, dir string) []*types.Package {
	t.Helper()
	config := &packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: dir}
	loaded, err := packages.Load(config, publicPackages...)
	must(t, err)
	if packages.PrintErrors(loaded) > 0 || len(loaded) != len(publicPackages) {
		t.Fatalf("not all of %v could be loaded from %s", publicPackages, dir)
	}
	var all []*types.Package
	for _, pkg := range loaded {
		all = append(all, pkg.Types)
	}
	return all
}

// dependOnSources lists the module's directories. `go test` sees that, and so
// does not reuse a cached result once a file in them has changed.
func dependOnSources(t *testing.T) {
	t.Helper()
	must(t, filepath.WalkDir(moduleRoot, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	}))
}

func exportFile(importPath string) string {
	name := strings.TrimPrefix(importPath, "ibwrap/")
	return filepath.Join("testdata", strings.ReplaceAll(name, "/", "-")+".export")
}

func store(t *testing.T, pkg *types.Package) {
	t.Helper()
	var data bytes.Buffer
	// An empty file set leaves out source positions, and with them the checkout's path.
	must(t, gcexportdata.Write(&data, token.NewFileSet(), pkg))
	must(t, os.WriteFile(exportFile(pkg.Path()), data.Bytes(), 0o644))
}

func stored(t *testing.T, importPath string) *types.Package {
	t.Helper()
	data, err := os.ReadFile(exportFile(importPath))
	must(t, err)
	pkg, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, importPath)
	must(t, err)
	return pkg
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
