package faketree

import (
	"os/exec"
	"path/filepath"
	"strings"
)

// Library compiles C source into a shared library in the tree, or skips the test
// if there is no compiler. Each of links is another of the tree's libraries, which
// this one then needs, or an option for the compiler.
func (tree *Tree) Library(name, source string, links ...string) {
	tree.t.Helper()
	if _, err := exec.LookPath("gcc"); err != nil {
		tree.t.Skip("needs gcc to make libraries")
	}
	args := []string{
		"-shared", "-nostdlib", "-o", tree.Path(name), "-Wl,--no-as-needed,-soname," + filepath.Base(name),
		"-x", "c", "-", "-x", "none",
	}
	cmd := exec.Command("gcc", append(args, links...)...)
	cmd.Dir = tree.Root
	cmd.Stdin = strings.NewReader(source)
	if output, err := cmd.CombinedOutput(); err != nil {
		tree.t.Fatalf("compiling %s: %v\n%s", name, err, output)
	}
}
