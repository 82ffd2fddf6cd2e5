// Package apicheck holds the exported Go API to that of each release. It has only tests.
//
// A release's API is stored in testdata as export data, so the test needs no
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

// releases are commits. Each has a directory in testdata.
var releases = []string{"d9e507b", "65be2e3"}

var checkout = flag.String("release", "", "first store the API of the checkout in this `directory` as the last release's")

func TestTheReleasedAPIStillHolds(t *testing.T) {
	if *checkout != "" {
		for _, released := range load(t, *checkout) {
			store(t, releases[len(releases)-1], released)
		}
	}
	dependOnSources(t)
	current := load(t, moduleRoot)
	for _, release := range releases {
		for _, breach := range breaches(stored(t, release), current) {
			t.Errorf("since %s: %s", release, breach)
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

func exportFile(release, importPath string) string {
	name := strings.TrimPrefix(importPath, modulePrefix)
	return filepath.Join("testdata", release, strings.ReplaceAll(name, "/", "-")+".export")
}

func store(t *testing.T, release string, pkg *types.Package) {
	t.Helper()
	var data bytes.Buffer
	// An empty file set leaves out source positions, and with them the checkout's path.
	must(t, gcexportdata.Write(&data, token.NewFileSet(), pkg))
	path := exportFile(release, pkg.Path())
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, data.Bytes(), 0o644))
}

// stored returns the public packages of a release.
func stored(t *testing.T, release string) (all []*types.Package) {
	t.Helper()
	imported := map[string]*types.Package{}
	for _, importPath := range publicPackages {
		data, err := os.ReadFile(exportFile(release, importPath))
		must(t, err)
		pkg, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), imported, importPath)
		must(t, err)
		all = append(all, pkg)
	}
	return all
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
