package agent

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/kballard/go-shellquote"

	"ibwrap/internal/version"
	"ibwrap/launcher"
)

// StartScript runs the agent if the same ibwrap is there, and says so if not.
// Either way it stays until it is told to go, and exits 0: most launchers end
// every process when one fails, and Hydra does when it cannot signal one. It is
// one line, and a space follows its only "!", so that csh passes it on.
const StartScript = `told=; v=$("$0" --version 2>/dev/null </dev/null); trap "" USR2 INT; ` +
	`if [ "$v" = "` + version.Line + `" ]; then exec 3<&0; "$0" "$@" <&3 & p=$! ; ` +
	`trap "told=1; kill -USR1 $p" USR1; trap "told=1; kill $p" TERM; while kill -0 $p 2>/dev/null; do wait $p; done; ` +
	`else echo "` + string(frameStart) + framePrefix + absentWord + `${SLURMD_NODENAME:-$(uname -n)}:` +
	`$(echo $v | tr -cd "A-Za-z0-9. -" | cut -c1-40)\` + string(frameEnd) + `"; fi; trap told=1 USR1 TERM; ` +
	`case "$*" in *-stdin) [ "$told" ] || cat >/dev/null ;; ` +
	`*) while [ -z "$told" ] && echo; do sleep 2 >/dev/null 2>&1 & wait; done ;; esac; exit 0`

// command returns what a launcher runs on each node.
func (f *Fleet) command(stdin bool) []string {
	c := f.config
	c.stdin = stdin
	return append([]string{"/bin/sh", "-c", StartScript, f.executable}, c.args()...)
}

// launches returns the launches that cover hosts, or none if only ssh will.
func (f *Fleet) launches(hosts []launcher.Host) []launcher.Launch {
	launches := f.plan.OnEachNode(hosts, f.command(true))
	if len(launches) > 0 && !launches[0].Stdin {
		return f.plan.OnEachNode(hosts, f.command(false))
	}
	return launches
}

// shippedArgs are the arguments of an executable that was copied to the node.
func (f *Fleet) shippedArgs() []string {
	c := f.config
	c.stdin, c.temporary = true, true
	return c.args()
}

// shipCommand takes the executable from the start of its own input.
func (f *Fleet) shipCommand(size int64) []string {
	script := `f=$(mktemp) || exit; head -c "$0" >"$f" && chmod 700 "$f" && "$f" "$@"; rm -f "$f"`
	return append([]string{"/bin/sh", "-c", script, strconv.FormatInt(size, 10)}, f.shippedArgs()...)
}

// overSSH returns the launch of command on one host, whose name must be plain.
func overSSH(host launcher.Host, command []string) launcher.Launch {
	argv := []string{"ssh", "-T", "-x", "-o", "BatchMode=yes"}
	if host.User != "" {
		argv = append(argv, "-l", host.User)
	}
	if host.Port != 0 {
		argv = append(argv, "-p", strconv.Itoa(host.Port))
	}
	argv = append(argv, "--", host.Name, shellquote.Join(command...))
	if isThisNode(host) {
		argv = slices.Clone(command)
	}
	return launcher.Launch{Argv: argv, Env: os.Environ(), Hosts: []string{host.Name}, Stdin: true}
}

func absentReason(executable, found string) string {
	return fmt.Sprintf("%s is %s there; install %s at that path on every node",
		executable, cmp.Or(found, "missing"), version.Line)
}
