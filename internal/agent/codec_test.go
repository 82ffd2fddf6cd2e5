package agent

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"ibwrap/sampler"
)

// stream returns an agent's output: a baseline of several frames, and two samples.
func stream(t testing.TB, host string) string {
	snapshot := sampler.Snapshot{Schema: 1, Host: host, Time: time.Unix(1, 0)}
	for range 100 {
		snapshot.Interfaces = append(snapshot.Interfaces, sampler.Interface{Name: rand.Text()})
	}
	var out strings.Builder
	e := newEncoder(&out)
	for i, m := range []message{{Hello: &hello{Node: host, Name: host}}, {}, {Last: true}} {
		snapshot.UptimeSeconds, m.Snapshot = float64(i), &snapshot
		if err := e.send(&m); err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func decodeAll(text string, chunk int) (heard []string) {
	d := &decoder{
		onMessage: func(_ string, m *message) {
			heard = append(heard, fmt.Sprint(m.Snapshot.Host, m.Snapshot.UptimeSeconds))
		},
		onAbsent: func(name, found string) { heard = append(heard, name+" has "+found) },
	}
	for piece := range slices.Chunk([]byte(text), chunk) {
		_, _ = d.Write(piece)
	}
	slices.Sort(heard)
	return heard
}

func TestMessagesSurviveWhatLaunchersDoToOutput(t *testing.T) {
	a, b := stream(t, "a"), stream(t, "b")
	for name, c := range map[string]struct{ text, want string }{
		"plain":           {a, "a0 a1 a2"},
		"tagged":          {strings.ReplaceAll(a, "@", "Fri Jan 2 [1,0]<stdout>:@"), "a0 a1 a2"},
		"CRLF":            {strings.ReplaceAll(a, "\n", "\r\n"), "a0 a1 a2"},
		"banners":         {"mail root@site, 5$\n@iw1:" + strings.ReplaceAll(a, "\n", "\nuser@host"), "a0 a1 a2"},
		"cut into":        {a[:100] + b + a[100:], "a0 a1 a2 b0 b1 b2"},
		"a damaged copy":  {a[:100] + "!" + a[101:], "a0 a1 a2"},
		"a tag in a copy": {a[:100] + "\n0: " + a[100:], "a0 a1 a2"},
		"repeated":        {a + a, "a0 a1 a2"},
		"no baseline":     {a[strings.Index(a, ".2.0.")-17:], ""},
		"absent":          {"3: @iw1:absent:n3:ibwrap 0.9$\n", "n3 has ibwrap 0.9"},
	} {
		for _, chunk := range []int{1, 7, 1 << 20} {
			if got := strings.Join(decodeAll(c.text, chunk), " "); got != c.want {
				t.Errorf("%s, in pieces of %d: got %q", name, chunk, got)
			}
		}
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(stream(f, "a")[:3000])
	f.Add("@iw1:x.1.0.1.eJw$@iw1:absent:a:b$")
	good := stream(f, "good")
	f.Fuzz(func(t *testing.T, noise string) {
		if heard := decodeAll(noise+good, 512); !slices.Contains(heard, "good2") {
			t.Errorf("the noise cost a later message: %q", heard)
		}
	})
}
