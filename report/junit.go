package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"ibwrap/internal/hostlist"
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

// WriteJUnit writes one test case for the job and one for each node. They are
// judged by required or, if that is empty, by the profile; what cannot be proved
// fails in the first case and is skipped in the second.
func (r *Record) WriteJUnit(w io.Writer, required profiles.Transport) error {
	seconds := fmt.Sprintf("%.3f", r.Seconds)
	suite := junitSuite{junitCounts: junitCounts{Name: "ibwrap", Time: seconds}}
	class := "ibwrap." + cmp.Or(r.Job.Program, "job")
	add := func(c junitCase, check Check, message string, findings []diagnose.Finding) {
		c.Class = class
		switch problem := (&junitProblem{Message: message, Text: explanation(findings)}); {
		case check == Met:
			c.Output = message
		case check == Violated:
			problem.Type, c.Failure = "fallback", problem
			suite.Failures++
		case required != "":
			problem.Type, c.Failure = "unproved", problem
			suite.Failures++
		default:
			c.Skipped = problem
			suite.Skipped++
		}
		suite.Cases = append(suite.Cases, c)
	}

	check := judgeBy(&r.Outcome, required)
	if required != "" {
		check = r.Require(required)
	}
	add(junitCase{Name: "job", Time: seconds}, check, r.Headline(), r.Findings)

	byHost := map[string][]diagnose.Finding{}
	var causes []diagnose.Finding
	for _, f := range r.Findings {
		if f.Cause && len(causes) < 3 {
			brief := f
			brief.Message, brief.Nodes = hostlist.Brief(f.Nodes, nodeColumn)+": "+f.Message, nil
			causes = append(causes, brief)
		}
		hosts := f.Nodes
		f.Nodes = nil
		for _, host := range hosts {
			byHost[host] = append(byHost[host], f)
		}
	}
	for i := range r.Nodes {
		n := &r.Nodes[i]
		check := judgeBy(&n.Outcome, required)
		if n.Verdict == verdict.Idle {
			check = Met
		}
		findings := byHost[n.Host]
		if check == Violated && (len(findings) == 0 || !findings[0].Cause) {
			// The cause is on one of its peers.
			findings = slices.Concat(causes, findings)
		}
		add(junitCase{Name: n.Host, Time: "0"}, check, nodeSentence(n), findings)
	}
	suite.Tests = len(suite.Cases)

	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	if err := encoder.Encode(junitSuites{junitCounts: suite.junitCounts, Suite: suite}); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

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
		parts[i] = size(*n.AtLeast.Of(t)) + " over " + transportName(t)
	}
	return strings.Join(nonEmpty(state(n), strings.Join(parts, ", ")), ": ")
}
