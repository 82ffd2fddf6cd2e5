package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"ibwrap/internal/hostlist"
	"ibwrap/internal/screen"
	"ibwrap/report/diagnose"
	"ibwrap/report/verdict"
)

//go:embed page.html
var pageTemplate string

// maxListed is how many exceptions get a row of their own on the page.
const maxListed = 50

type pageData struct {
	Label, Look, Headline, Command string
	Details, Context               string
	Findings                       []diagnose.Finding
	Chart                          *chart
	Rows, Exceptions               []*row
	Cells                          []cell
	Legend                         []cell
	Generator                      string
}

// cell is one node on the map. Its mark says what its colour does.
type cell struct{ Look, Mark, Title string }

func lookOf(v verdict.Verdict, fallback bool) (look, mark string) {
	switch {
	case fallback && v == verdict.Mixed:
		return "mixed", "M"
	case fallback:
		return "bad", strings.ToUpper(string(v[:1]))
	case v == verdict.Unknown:
		return "unknown", "?"
	case v == verdict.Idle:
		return "idle", ""
	}
	return "good", ""
}

// WriteHTML writes one page that needs no network and runs no script.
func (r *Record) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"nodes": func(hosts []string) string { return screen.Printable(hostlist.Brief(hosts, nodeList)) },
		// Odd pieces are between backquotes.
		"pieces": func(text string) []string { return strings.Split(screen.Printable(text), "`") },
		"odd":    func(i int) bool { return i%2 == 1 },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	data := pageData{
		Label: r.label(), Headline: screen.Printable(r.Headline()), Command: screen.Printable(shellquote.Join(r.Job.Command...)),
		Details: screen.Printable(r.details()), Findings: r.Findings,
		Context: screen.Printable(r.footnote()),
		Chart:   newChart(r.Timeline), Rows: r.rows(true), Generator: r.Generator,
	}
	data.Look, _ = lookOf(r.Verdict, r.Fallback)
	for i := range r.Nodes {
		n := &r.Nodes[i]
		c := cell{Title: screen.Printable(n.Host) + " " + nodeSentence(n)}
		c.Look, c.Mark = lookOf(n.Verdict, n.Fallback)
		data.Cells = append(data.Cells, c)
		if c.Title = state(n); !slices.Contains(data.Legend, c) {
			data.Legend = append(data.Legend, c)
		}
	}
	if len(data.Rows) > 1 {
		usual := data.Rows[0]
		data.Exceptions = slices.DeleteFunc(r.rows(false), func(w *row) bool { return w.State == usual.State })
		if data.Rows = data.Rows[:1]; len(data.Exceptions) > maxListed {
			data.Rows, data.Exceptions = r.rows(true), nil
		}
	}
	return page.Execute(w, data)
}
