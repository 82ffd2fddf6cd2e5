package sampler

import "testing"

func FuzzStorageStatistics(f *testing.F) {
	f.Add("pages per rpc         rpcs   % cum % |       rpcs   % cum %\n256:\t\t 12 100 100   | 3 100 100\n\nrpcs in flight")
	f.Add("19 0 32792 1467 8 0 16384 472 0 1896 1940")
	f.Fuzz(func(t *testing.T, text string) {
		if read, written, valid := parseRPCStats(text); !valid && read+written > 0 {
			t.Errorf("an invalid table gave %d and %d pages", read, written)
		}
		if read, written, _ := parseBlockStat(text); read%sectorSize != 0 || written%sectorSize != 0 {
			t.Errorf("got %d and %d bytes, which are not whole sectors", read, written)
		}
	})
}
