package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"ibwrap/internal/stacks"
	"ibwrap/profiles"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

func transportName(t profiles.Transport) string {
	names := verdict.PerTransport[string]{Verbs: "verbs", IPoIB: "IPoIB", Ethernet: "Ethernet"}
	return *names.Of(t)
}

func transportNames(transports []profiles.Transport) string {
	names := make([]string, len(transports))
	for i, t := range transports {
		names[i] = transportName(t)
	}
	return english.WordSeries(names, "and")
}

func nodeCount(n int) string { return fmt.Sprint(n, " ", english.PluralWord(n, "node", "")) }

func size(bytes sampler.Bytes) string { return humanize.IBytes(uint64(bytes)) }

func bitRate(bitsPerSecond float64) string {
	value, prefix := humanize.ComputeSI(bitsPerSecond)
	return humanize.FtoaWithDigits(value, 1) + " " + prefix + "b/s"
}

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(10 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// label is the verdict in one word.
func (r *Record) label() string {
	if r.Fallback {
		return "FALLBACK"
	}
	return strings.ToUpper(string(r.Verdict))
}

// Headline is the verdict in one sentence.
func (r *Record) Headline() string {
	var fellBack, unknown, active int
	for i := range r.Nodes {
		switch n := &r.Nodes[i]; {
		case n.Fallback:
			fellBack++
		case n.Verdict == verdict.Unknown:
			unknown++
		case n.Verdict != verdict.Idle:
			active++
		}
	}
	all := nodeCount(r.Coverage.Expected)
	switch {
	case r.Fallback:
		slower := slices.DeleteFunc(slices.Clone(r.Transports), func(t profiles.Transport) bool {
			return t == profiles.Verbs || t == r.Profile.Expect
		})
		return fmt.Sprintf("%d of %s sent MPI traffic over %s instead of %s", fellBack, all, transportNames(slower), transportName(r.Profile.Expect))
	case r.Verdict == verdict.Unknown:
		unknown += r.Coverage.Expected - len(r.Nodes)
		text := fmt.Sprintf("the transport cannot be told on %d of %s", unknown, all)
		if len(r.Transports) > 0 {
			text += "; elsewhere it was " + transportNames(r.Transports)
		}
		return text
	case r.Verdict == verdict.Idle:
		return "no traffic between nodes above background noise"
	}
	return fmt.Sprintf("%s moved %s", nodeCount(active), r.volumes())
}

// volumes says how much went over each transport that was used.
func (r *Record) volumes() string {
	var parts []string
	for _, t := range r.Transports {
		amount, over := size(*r.AtLeast.Of(t)), transportName(t)
		if !r.Bytes.Of(t).Known {
			amount = "at least " + amount
		} else if t == profiles.Verbs && r.estimated() {
			amount = "about " + amount
		}
		if t == profiles.Verbs && len(r.Fabrics) > 0 {
			over += " on " + english.WordSeries(r.Fabrics, "and")
		}
		parts = append(parts, amount+" over "+over)
	}
	return english.WordSeries(parts, "and")
}

func (r *Record) estimated() bool {
	return slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Usage != nil && n.Usage.Estimated })
}

// mpi names the stack and the layers that the ranks had loaded. It is context:
// a job on TCP can have all of them in memory.
func (r *Record) mpi() string {
	i := slices.IndexFunc(r.Nodes, func(n Node) bool { return n.Software != nil && n.Software.Stack != "" && n.Software.OfRank })
	if i < 0 {
		return r.Job.LauncherVersion
	}
	software := r.Nodes[i].Software
	name := stacks.Known().Stack(stacks.StackOf(software)).Name
	if release, isHydra := strings.CutPrefix(r.Job.LauncherVersion, "Hydra"); isHydra && stacks.StackOf(software) == stacks.MPICH {
		name += release
	} else if strings.HasPrefix(r.Job.LauncherVersion, name) {
		name = r.Job.LauncherVersion
	}
	var layers []string
	for _, id := range software.Loaded {
		if stacks.LayerID(id) != stacks.Verbs {
			layers = append(layers, stacks.Known().Layer(stacks.LayerID(id)).Name)
		}
	}
	if len(layers) > 0 {
		name += " (" + strings.Join(layers, ", ") + " loaded)"
	}
	return name
}

// details is the line under the headline, if any.
func (r *Record) details() string {
	return strings.Join(nonEmpty(strings.Join(r.rails(), ", "), r.silentIPoIB()), "; ")
}

// footnote is the report's last line.
func (r *Record) footnote() string {
	return strings.Join(nonEmpty(strings.Join(r.context(), ", "), r.basis()), "; ")
}

func (r *Record) context() []string {
	parts := []string{fmt.Sprintf("%d of %s sampled", r.Coverage.Sampled, nodeCount(r.Coverage.Expected))}
	if r.Coverage.Sampled > 0 {
		parts = append(parts, duration(r.Seconds), r.mpi())
	}
	if job := &r.Job; job.Command == nil && job.SlurmID != "" {
		parts = append(parts, "Slurm job "+job.SlurmID+" of "+cmp.Or(job.User, "an unknown user"))
	}
	parts = append(parts, r.Job.ending())
	if r.Job.CutShort {
		parts = append(parts, "from the latest samples")
	}
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

func (j *Job) ending() string {
	switch {
	case j.Aborted:
		return "job ended by ibwrap"
	case j.Signal != "":
		return "job killed by " + j.Signal
	case j.ExitCode != nil:
		return fmt.Sprintf("job exit %d", *j.ExitCode)
	}
	return ""
}

// basis says whose traffic the figures are.
func (r *Record) basis() string {
	switch {
	case r.Coverage.Sampled == 0:
		return ""
	case !slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Usage != nil && n.Basis == verdict.BasisNode }):
		return "sockets are the job's own, verbs node-wide"
	case slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Basis == verdict.BasisJob }):
		return "sockets are the job's own on some nodes; the rest is node-wide"
	}
	return "all figures are node-wide"
}
