package report_test

import (
	"fmt"
	"time"

	"ibwrap/profiles"
	"ibwrap/report"
	"ibwrap/report/verdict"
	"ibwrap/sampler"
)

func ExampleNew() {
	// On a real node, sampler.Node takes these.
	snapshot := func(second int64, bytes sampler.Bytes) *sampler.Snapshot {
		flow := sampler.Flow{Bytes: sampler.Known(bytes)}
		return &sampler.Snapshot{Time: time.Unix(second, 0), Interfaces: []sampler.Interface{
			{Name: "eth0", Kind: sampler.KindEthernet, Counters: sampler.Counters{Sent: flow, Received: flow}},
		}}
	}
	record := report.New([]report.Node{
		{Host: "n1", Before: snapshot(0, 0), After: snapshot(10, 1<<30)},
		{Host: "n2", Before: snapshot(0, 0), After: snapshot(10, 1<<30)},
	}, verdict.Listed, report.Job{}, profiles.Default())
	fmt.Println(record.Headline())
	fmt.Println(record.Findings[0].ID)
	// Output:
	// 2 of 2 nodes sent MPI traffic over Ethernet instead of verbs
	// no-rdma-device
}
