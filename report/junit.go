package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"ibwrap/internal/base/hostlist"
	"ibwrap/internal/base/screen"
	"ibwrap/internal/model/gate"
	"ibwrap/internal/model/speed"
	"ibwrap/profiles"
	"ibwrap/report/diagnose"
	"ibwrap/report/verdict"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
	Time     string `xml:"time,attr"`
}

type junitSuite struct {
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Skipped *junitProblem `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// maxPeerCauses is how many of the job's causes are repeated for a node that has none of its own.
const maxPeerCauses = 3

// WriteJUnit writes one test case for the job and one for each node. They are judged
// by required or, if that is empty, by the record's Gate or else its profile. What
// cannot be proved fails if a transport is required, and is skipped otherwise. The
// gate's other conditions, and a job that did not succeed, each add a case.
func (r *Record) WriteJUnit(w io.Writer, required profiles.Transport) error {
	r = r.requiring(required)
	if r.Gate != nil {
		required = r.Gate.Required
	}
	seconds := fmt.Sprintf("%.3f", r.Seconds)
	suite := junitSuite{junitCounts: junitCounts{Name: "ibwrap", Time: seconds}}
	class := "ibwrap." + cmp.Or(r.Job.Program, "job")

	jobCase := junitCase{Class: class, Name: "job", Time: seconds}
	r.setJobResult(&jobCase, required)
	suite.add(jobCase)
	for _, c := range r.extraCases() {
		c.Class = class
		c.Time = "0"
		suite.add(c)
	}

	byHost := findingsByHost(r.Findings)
	causes := leadingCauses(r.Findings)
	for i := range r.Nodes {
		n := &r.Nodes[i]
		check := judgeBy(&n.Outcome, required)
		if n.Verdict == verdict.Idle {
			check = Met
		}
		findings := byHost[n.Host]
		hasOwnCause := len(findings) > 0 && findings[0].Cause
		if check == Violated && !hasOwnCause {
			// The cause is on one of its peers.
			findings = slices.Concat(causes, findings)
		}
		nodeCase := junitCase{Class: class, Name: n.Host, Time: "0"}
		nodeCase.setResult(check, required, nodeSentence(n), findings)
		suite.add(nodeCase)
	}
	return suite.write(w)
}

func isAboutTransport(c gate.Condition) bool { return c.Flag == gate.Require || c.Flag == gate.Via }

// setJobResult judges the whole job's transport.
func (r *Record) setJobResult(c *junitCase, required profiles.Transport) {
	i := slices.IndexFunc(r.conditions(), isAboutTransport)
	if i < 0 {
		c.setResult(judgeBy(&r.Outcome, ""), "", r.Headline(), r.Findings)
		return
	}
	condition := r.conditions()[i]
	c.setResult(checkOf(condition.Answer), required, r.Headline()+"; "+condition.String(), r.Findings)
	if condition.Answer == gate.Failed && r.Require(required) != Violated {
		c.Failure.Type = "wrong-layer"
	}
}

// extraCases returns a case for each condition that is not about the transport, and
// one for a job that failed or was stopped.
func (r *Record) extraCases() []junitCase {
	var cases []junitCase
	for _, condition := range r.conditions() {
		if isAboutTransport(condition) {
			continue
		}
		c := junitCase{Name: "--" + string(condition.Flag)}
		if condition.Answer == gate.Passed {
			c.Output = condition.String()
		} else {
			text := explanation(r.findingsBehind(condition))
			c.Failure = &junitProblem{Type: string(condition.Flag), Message: condition.String(), Text: text}
		}
		cases = append(cases, c)
	}
	if result := r.jobResult(); result == jobFailed || result == jobStopped {
		failure := &junitProblem{Type: "job-" + result, Message: r.jobSentence()}
		cases = append(cases, junitCase{Name: "exit status", Failure: failure})
	}
	return cases
}

// findingsBehind returns the findings that --fail-on names or, for another condition, the causes.
func (r *Record) findingsBehind(condition gate.Condition) []diagnose.Finding {
	ids := strings.Split(condition.Value, ",")
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f diagnose.Finding) bool {
		if condition.Flag == gate.FailOn {
			return !slices.Contains(ids, f.ID)
		}
		return !f.Cause
	})
}

func (c *junitCase) setResult(check Check, required profiles.Transport, message string, findings []diagnose.Finding) {
	switch {
	case check == Met:
		c.Output = message
	case check == Violated:
		c.Failure = &junitProblem{Type: "fallback", Message: message, Text: explanation(findings)}
	case required != "":
		c.Failure = &junitProblem{Type: "unproved", Message: message, Text: explanation(findings)}
	default:
		c.Skipped = &junitProblem{Message: message, Text: explanation(findings)}
	}
}

func (s *junitSuite) add(c junitCase) {
	s.Cases = append(s.Cases, c)
	s.Tests++
	if c.Failure != nil {
		s.Failures++
	}
	if c.Skipped != nil {
		s.Skipped++
	}
}

func (s *junitSuite) write(w io.Writer) error {
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	if err := encoder.Encode(junitSuites{junitCounts: s.junitCounts, Suite: *s}); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

// findingsByHost returns each node's findings, without their lists of nodes.
func findingsByHost(findings []diagnose.Finding) map[string][]diagnose.Finding {
	byHost := map[string][]diagnose.Finding{}
	for _, finding := range findings {
		hosts := finding.Nodes
		finding.Nodes = nil
		for _, host := range hosts {
			byHost[host] = append(byHost[host], finding)
		}
	}
	return byHost
}

// leadingCauses returns the first few causes, each with a short list of its nodes in its message.
func leadingCauses(findings []diagnose.Finding) []diagnose.Finding {
	var causes []diagnose.Finding
	for _, finding := range findings {
		if finding.Cause && len(causes) < maxPeerCauses {
			finding.Message = hostlist.Brief(finding.Nodes, nodeColumn) + ": " + finding.Message
			finding.Nodes = nil
			causes = append(causes, finding)
		}
	}
	return causes
}

// judgeBy checks an outcome against the required transport, or else against the profile.
func judgeBy(outcome *verdict.Outcome, required profiles.Transport) Check {
	switch {
	case required != "":
		return require(outcome, required)
	case outcome.Fallback:
		return Violated
	case outcome.Verdict == verdict.Unknown || outcome.Verdict == verdict.Idle:
		return Unproved
	}
	return Met
}

// nodeSentence is one node's verdict and traffic.
func nodeSentence(n *Node) string {
	parts := make([]string, len(n.Transports))
	for i, t := range n.Transports {
		parts[i] = screen.Size(*n.AtLeast.Of(t)) + " over " + speed.TransportName(t)
	}
	return screen.Join(": ", state(n), strings.Join(parts, ", "))
}
