package e2e

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ibwrap/internal/base/version"
)

// runsAJob checks an installed ibwrap from outside the checkout.
func runsAJob(l *login, path string) {
	l.run(path + " --version").exits(0).prints(version.Line + "\n")
	l.run(path+" --require ipoib mpirun -H n2,n3"+overIB0+"ring 50 10").
		exits(0).record().is("ipoib", 2, 2).attributed(100)
}

// copyTree copies the working tree, so that what is tested need not be committed
// and root leaves nothing in the checkout. Only its owner can read the copy.
func copyTree(t *testing.T) string {
	dir := t.TempDir()
	must(t, execute(nil, "bash", "-ec", `
		git -c safe.directory='*' -C .. ls-files -zco --exclude-standard |
			tar -C .. --null --ignore-failed-read -cT - | tar -x --no-same-owner -C "$0"
		chmod -R go= "$0"`, dir))
	return dir
}

func TestPackagesOfEveryArchitecture(t *testing.T) {
	needLabs(t)
	onlyInTestAll(t)
	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64}
	dist := makeDist(t)
	for arch, machine := range machines {
		if staticBinaryMachine(t, dist+"/ibwrap-linux-"+arch) != machine {
			t.Errorf("%s: not a binary for that machine", arch)
		}
	}
	if found := rpms(dist); len(found) != len(machines) {
		t.Errorf("want an rpm for each architecture, got %v", found)
	}
}

// makeDist runs `make dist` in a copy of the working tree, and returns the directory of packages.
func makeDist(t *testing.T, variables ...string) string {
	tree := copyTree(t)
	argv := []string{"make", "-C", tree, "dist", "TOOLS=" + absolute(t, "../build/tools")}
	must(t, execute(nil, append(argv, variables...)...))
	return tree + "/dist"
}

// staticBinaryMachine checks that a binary is static, and returns the machine that it is for.
func staticBinaryMachine(t *testing.T, path string) elf.Machine {
	binary, err := elf.Open(path)
	must(t, err)
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("%s is not static", path)
	}
	return binary.Machine
}

func rpms(dist string) []string {
	paths, _ := filepath.Glob(dist + "/ibwrap-" + version.Number + "-*.rpm")
	return paths
}

// This test is not parallel, because the package is installed for the whole machine.
func TestPackages(t *testing.T) {
	l := lab(t)
	if exists("/usr/bin/ibwrap") {
		t.Fatal("this test installs and removes the ibwrap package, and one is already installed")
	}
	dist := makeDist(t, "ARCHES="+runtime.GOARCH)
	staticBinaryMachine(t, dist+"/ibwrap-linux-"+runtime.GOARCH)
	if found := rpms(dist); len(found) != 1 {
		t.Errorf("want one rpm, got %v", found)
	}

	// Minimal images leave manuals out.
	deb := dist + "/ibwrap_" + version.Number + "_" + runtime.GOARCH + ".deb"
	must(t, execute(nil, "dpkg", "--path-include=*", "-i", deb))
	defer func() { must(t, exec.Command("dpkg", "--purge", "ibwrap").Run()) }()
	runsAJob(l, "/usr/bin/ibwrap")
	l.run("man --warnings ibwrap").exits(0).says("--abort-on-fallback", "IBWRAP_SPOOL").never("warning:")
	l.run("ibwrap profiles /usr/share/ibwrap/site.yaml").exits(0).says("notice: true")
	const completion = `. /usr/share/bash-completion/completions/ibwrap
		try() { COMP_WORDS=(ibwrap "$@") COMP_CWORD=$# COMPREPLY=(); _ibwrap; echo "${COMPREPLY[*]}"; }; `
	l.run(completion + `try doc; try --require v; try slurm jobs --fall; try --json f --stri; try mpirun --stri`).
		prints("doctor\nverbs\n--fallback\n--strict\n\n")
	l.run(completion + `try attach --jo; try probe --try; try slurm jobs --by pro; try slurm jobs --by se; try slurm jobs --sort w`).
		prints("--job\n--try-fixes\nprogram\nsetting\nwaiting\n")
	l.run("find $(dpkg -L ibwrap) -maxdepth 0 ! -readable").exits(0).prints("")
	l.run("zsh -n /usr/share/zsh/vendor-completions/_ibwrap").exits(0)

	s := newSite(t, "")
	export := "export " + strings.Join(s.env(), " ")
	l.hook("Prolog", export+"; exec /usr/libexec/ibwrap/prolog")
	l.hook("Epilog", export+"; exec /usr/libexec/ibwrap/epilog")
	id := l.submit("-N2", "mpirun"+overIB0+"ring 100")
	l.settle()
	s.report(id).record().is("ipoib", 2, 2)
}

func TestGoInstallFromAClone(t *testing.T) {
	l := lab(t)
	// With -trimpath, Go's cache serves a clone in a new directory.
	must(t, execute([]string{"GOBIN=" + l.home, "GOFLAGS=-trimpath"}, "bash", "-ec", `
		cd "$0"; git init -q; git add .; git -c user.name=test -c user.email=test@localhost commit -qm tree
		git clone -q "file://$0" "$1"; cd "$1"; go install .`, copyTree(t), t.TempDir()))
	runsAJob(l, l.home+"/ibwrap")
}
