package hostlist

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"n[08-10],gpu3":   "n08 n09 n10 gpu3",
		"r[1-2]n[1,3].ib": "r1n1.ib r1n3.ib r2n1.ib r2n3.ib",
		"a, b\r\nc,":      "a b c",
		"[2001:db8::1]":   "2001:db8::1",
	} {
		if got, err := Expand(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Expand(%q) = %q, %v; want %s", list, got, err, want)
		}
	}
	for _, list := range []string{"n[1-", "n[[1]]", "n]", "n[3-1]", "n[a]", "n[]", strings.Repeat("x", 256)} {
		if got, err := Expand(list); err == nil {
			t.Errorf("Expand(%q) = %q, want an error", list, got)
		}
	}
	for _, list := range []string{"n[0-9223372036854775807]", "a[1-400]b[1-400]", "a[1-60000],b[1-60000]"} {
		if _, err := Expand(list); !errors.Is(err, ErrTooMany) {
			t.Errorf("Expand(%q) gives the error %v, want ErrTooMany", list, err)
		}
	}
}

func TestFold(t *testing.T) {
	names := strings.Fields("n10 n9 n1 n2 n3 n2 login c01.x c02.x")
	const wantFolded = "c[01-02].x,login,n[1-3,9-10]"
	if got := Fold(names); got != wantFolded {
		t.Errorf("Fold = %s, want %s", got, wantFolded)
	}
	const wantBrief = "n[1,3,5] +3"
	if got := Brief(strings.Fields("n1 n3 n5 n7 n9 n11"), 12); got != wantBrief {
		t.Errorf("Brief = %s, want %s", got, wantBrief)
	}
}

func TestSafe(t *testing.T) {
	for name, want := range map[string]bool{
		"n1": true, "gpu-3.example": true, "2001:db8::1": true,
		"": false, "-oX": false, "a b": false, "a;b": false, "$(a)": false, "..": false, "a/b": false, "a\n": false,
	} {
		if Safe(name) != want {
			t.Errorf("Safe(%q) = %t, want %t", name, !want, want)
		}
	}
}

func FuzzFoldIsUndoneByExpand(f *testing.F) {
	f.Add("n[08-11],n9,r[1-2]x[1,3].a,10.0.0.[1-3],n0,n00")
	f.Add("n0,n00000000000000000001")
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if err != nil || slices.ContainsFunc(names, func(name string) bool { return !Safe(name) }) {
			return
		}
		again, err := Expand(Fold(names))
		slices.Sort(names)
		slices.Sort(again)
		if err != nil || !slices.Equal(slices.Compact(names), again) {
			t.Errorf("%q became %q: %v", names, again, err)
		}
	})
}
