package fleet

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/kballard/go-shellquote"

	"ibwrap/internal/base/version"
	"ibwrap/internal/model/cmdline"
	"ibwrap/launcher"
)

//go:embed start.sh
var startScriptSource string

// StartScript returns start.sh as one line, for this version of ibwrap.
func StartScript() string {
	var words []string
	for line := range strings.Lines(startScriptSource) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		words = append(words, line)
		if needsSemicolon(line) {
			words = append(words, ";")
		}
	}
	script := strings.ReplaceAll(strings.Join(words, " "), " ; ;;", " ;;")
	return strings.Replace(script, "VERSION_LINE", version.Line, 1)
}

// needsSemicolon is false for a line after which the shell expects a command.
func needsSemicolon(line string) bool {
	isCasePattern := strings.HasPrefix(line, "*")
	lastWord := line[strings.LastIndexByte(line, ' ')+1:]
	return !isCasePattern && !slices.Contains([]string{"then", "else", "do", "in", "&", ";;"}, lastWord)
}

// stopMethod is how a launch's agents are told to take their last sample.
type stopMethod int

const (
	stopByClosingStdin stopMethod = iota
	stopBySignal
)

// startCommand returns what a launcher runs on each node.
func (d *deployment) startCommand(method stopMethod) []string {
	config := d.config
	config.Stdin = method == stopByClosingStdin
	return append([]string{"/bin/sh", "-c", StartScript(), d.executable}, config.Args()...)
}

// shippedArgs are the arguments of an executable that was copied to the node.
func (d *deployment) shippedArgs() []string {
	config := d.config
	config.Stdin = true
	config.Temporary = true
	return config.Args()
}

// receiveCommand takes the executable from the start of its own input, and runs it.
func (d *deployment) receiveCommand(size int64) []string {
	const script = `f=$(mktemp) || exit; head -c "$0" >"$f" && chmod 700 "$f" && "$f" "$@"; rm -f "$f"`
	return append([]string{"/bin/sh", "-c", script, strconv.FormatInt(size, 10)}, d.shippedArgs()...)
}

const sshCommand = "ssh"

// overSSH returns the launch of command on one host, whose name must be plain.
func overSSH(host launcher.Host, command []string) launcher.AgentCommand {
	launch := launcher.AgentCommand{Argv: command, Env: cmdline.CurrentEnv(), Hosts: []string{host.Name}, Stdin: true}
	if IsThisNode(host) {
		return launch
	}
	launch.Argv = []string{sshCommand, "-T", "-x", "-o", "BatchMode=yes"}
	if host.User != "" {
		launch.Argv = append(launch.Argv, "-l", host.User)
	}
	if host.Port != 0 {
		launch.Argv = append(launch.Argv, "-p", strconv.Itoa(host.Port))
	}
	launch.Argv = append(launch.Argv, "--", host.Name, shellquote.Join(command...))
	return launch
}
