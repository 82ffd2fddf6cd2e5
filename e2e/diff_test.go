package e2e

import (
	"encoding/json"
	"testing"
)

func TestDiffOfTwoRecords(t *testing.T) {
	dir := snapshotPair(t, onIPoIB)
	localIn(t, dir, "ibwrap diff --json old.json "+snapshotPair(t, onVerbs)+"/{before,after}").exits(0)
	localIn(t, dir, "ibwrap diff --json new.json before after").exits(0)
	plain := localIn(t, dir, "ibwrap diff old.json new.json").exits(0).says("WORSE  the transport went from verbs to IPoIB")

	for _, script := range []string{
		"ibwrap diff <(cat old.json) - <new.json",
		`{ printf '\xef\xbb\xbf'; sed 's/$/\r/' new.json; } >saved.json; ibwrap diff old.json saved.json`,
		"iconv -t UTF-16 new.json >saved.json; ibwrap diff old.json saved.json",
	} {
		localIn(t, dir, script).exits(0).prints(plain.stdout)
	}
	localIn(t, dir, "ibwrap diff <(cat before/n1.json) <(cat after/n1.json)").exits(0).says("FALLBACK")
	localIn(t, dir, "ibwrap diff --quiet new.json old.json").exits(0).prints("")
	localIn(t, dir, "ibwrap diff --require verbs old.json new.json").exits(90).says("for the new run, --require verbs failed")
	localIn(t, dir, "ibwrap diff --html page.html old.json old.json; ls").says("SAME", "--html is not written").never("page.html\n")
	localIn(t, dir, "head -c 900 new.json >cut.json; ibwrap diff old.json cut.json").exits(125).says("cut.json: not a usable")
	before := plain.file("new.json")
	localIn(t, dir, "ibwrap diff --json ./new.json old.json new.json; cat new.json").prints(before).says("would replace")

	var comparison struct {
		Result  string
		Changes []struct{ Kind, Old, New, Effect string }
	}
	must(t, json.Unmarshal([]byte(localIn(t, dir, "ibwrap diff --json - new.json old.json").exits(0).stdout), &comparison))
	first := comparison.Changes[0]
	if comparison.Result != "better" || first.Kind != "transport" || first.Old != "IPoIB" || first.New != "verbs" {
		t.Errorf("got %+v", comparison)
	}
}

func TestARecordOfTheFirstReleaseCanBeCompared(t *testing.T) {
	const script = "ibwrap report --json again.json $OLD >/dev/null; ibwrap diff $OLD again.json"
	local(t, script, "OLD="+absolute(t, "testdata/formats/record-1.json")).exits(0).says("SAME")
}
