package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/kballard/go-shellquote"

	"ibwrap/internal/agent"
	"ibwrap/internal/hostlist"
	"ibwrap/internal/screen"
	"ibwrap/internal/strict"
	"ibwrap/internal/watch"
	"ibwrap/launcher"
)

// planRecord is what --dry-run prints.
type planRecord struct {
	Schema          int             `json:"schema"`
	Launcher        launcher.Family `json:"launcher"`
	LauncherVersion string          `json:"launcher_version,omitempty"`
	Hosts           []string        `json:"hosts"`
	HostsFrom       string          `json:"hosts_from"`
	Programs        []string        `json:"programs"`
	Agents          [][]string      `json:"agents"`
	Strict          []string        `json:"strict,omitempty"`
	Warnings        []string        `json:"warnings,omitempty"`
}

func dryRun(options watch.Options, p *publisher) error {
	plan := launcher.NewPlan(options.Argv)
	hosts, later := watch.Targets(plan, options)
	record := planRecord{
		Schema: 1, Launcher: plan.Family, LauncherVersion: plan.Version(), Hosts: []string{}, HostsFrom: plan.HostsFrom,
		Programs: append([]string{}, plan.Programs...), Agents: [][]string{}, Warnings: plan.Warnings,
	}
	for _, host := range hosts {
		record.Hosts = append(record.Hosts, host.Name)
	}
	agents := "none: this node is sampled directly"
	switch {
	case later:
		record.HostsFrom = strings.TrimPrefix(plan.HostsFrom+", then the allocation that srun will make", ", then ")
		agents = "an srun --overlap step in that allocation"
	case options.Local:
		record.HostsFrom = "--local"
	case len(options.Hosts) > 0:
		record.HostsFrom = "--hosts"
	}
	if !later {
		record.Agents = append(record.Agents, agent.NewFleet(plan, options.AgentTimeout).Commands(hosts)...)
	}
	if len(record.Agents) > 0 {
		agents = strings.Replace(shellquote.Join(record.Agents[0]...), shellquote.Join(agent.StartScript), "'...'", 1)
		if p.style.Verbose {
			agents = shellquote.Join(record.Agents[0]...)
		}
	}
	if more := len(record.Agents) - 1; more > 0 {
		agents += fmt.Sprintf(" (and %d more like it)", more)
	}
	for _, warning := range plan.Warnings {
		say("warning: " + warning)
	}
	if options.Strict {
		strict := strict.For(plan)
		record.Strict = strict.Settings
		for _, note := range strict.Notes {
			say(note)
		}
	}
	if err := p.publishJSON(func(w io.Writer) error { return json.NewEncoder(w).Encode(record) }); err != nil || p.text != os.Stdout {
		return err
	}
	return record.writeText(p.text, agents, later)
}

func (r *planRecord) writeText(w io.Writer, agents string, later bool) error {
	family, hosts := string(r.Launcher), hostlist.Fold(r.Hosts)
	if r.LauncherVersion != "" {
		family += " (" + r.LauncherVersion + ")"
	}
	if hosts == "" && later {
		hosts = "not known yet"
	}
	page := &screen.Page{}
	page.Table("", [][]screen.Cell{
		screen.Plain("launcher", family),
		screen.Plain("hosts", cmp.Or(hosts, "this node")),
		screen.Plain("from", cmp.Or(r.HostsFrom, "nothing names any")),
		screen.Plain("agents", agents),
	})
	return page.Flush(w)
}
