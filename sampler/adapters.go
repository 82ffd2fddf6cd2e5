package sampler

import (
	"slices"
	"strings"
	"time"
)

// adapter is what one RDMA driver's counters mean. docs/adapters.md gives the
// evidence for each row.
type adapter struct {
	driver string
	// modules are the drivers that own the PCI function, and names the prefixes
	// of device names. Modules come first because udev renames devices.
	modules, names []string
	// fabric is empty where the link layer and node type tell it.
	fabric string
	// sources are tried in order; the first that reads is kept.
	sources []source
	// overlap applies on links other than InfiniBand.
	overlap Overlap
	// lag is how old the driver's counters can be.
	lag time.Duration
}

var (
	standardSources = []source{
		sourceInDir("counters_ext", words, "port_xmit_data_64", "port_rcv_data_64"),
		pmaCounters(words),
	}
	plainBytes = hwCounters(octets, "tx_bytes", "rx_bytes")

	adapters = []adapter{
		{
			driver:  "mlx5",
			modules: []string{"mlx5_core", "mlx5_core.sf"},
			names:   []string{"mlx5"},
			sources: standardSources,
			overlap: OverlapNone,
		},
		{
			driver:  "mlx4",
			modules: []string{"mlx4_core"},
			names:   []string{"mlx4"},
			sources: standardSources,
			overlap: OverlapNone,
		},
		{
			driver:  "qib",
			modules: []string{"ib_qib"},
			names:   []string{"qib"},
			sources: standardSources,
		},
		{
			driver:  "hfi1",
			modules: []string{"hfi1"},
			names:   []string{"hfi1", "opa"},
			fabric:  "Omni-Path",
			sources: []source{pmaCounters(flits), hwCounters(words, "TxWords", "RxWords")},
		},
		{
			driver:  "efa",
			modules: []string{"efa"},
			names:   []string{"efa"},
			fabric:  "EFA",
			sources: []source{plainBytes, deviceHWCounters("tx_bytes", "rx_bytes")},
			overlap: OverlapNone,
		},
		{
			driver:  "bnxt_re",
			modules: []string{"bnxt_en"},
			names:   []string{"bnxt_re"},
			sources: []source{plainBytes},
			overlap: OverlapNone,
			lag:     time.Second,
		},
		// Nothing says that irdma leaves out the interface's IP traffic, so it is subtracted.
		{
			driver:  "irdma",
			modules: []string{"ice", "i40e", "idpf"},
			names:   []string{"irdma", "i40iw"},
			sources: []source{
				hwCounters(octets, "ip4OutOctets+ip6OutOctets", "ip4InOctets+ip6InOctets"),
				deviceHWCounters("ip4OutOctets+ip6OutOctets", "ip4InOctets+ip6InOctets"),
				pmaCounters(words),
			},
			overlap: OverlapEthernet,
		},
		{
			driver:  "erdma",
			modules: []string{"erdma"},
			names:   []string{"erdma"},
			fabric:  "iWARP",
			sources: []source{
				hwCounters(octets, "tx_bytes_cnt", "rx_bytes_cnt"),
				hwCounters(octets, "hw_tx_bytes_cnt", "hw_rx_bytes_cnt"),
			},
			overlap: OverlapNone,
		},
		{
			driver:  "ionic",
			modules: []string{"ionic"},
			names:   []string{"ionic"},
			sources: []source{
				hwCounters(octets, "tx_rdma_ucast_bytes+tx_rdma_mcast_bytes", "rx_rdma_ucast_bytes+rx_rdma_mcast_bytes"),
			},
			overlap: OverlapNone,
		},
		{
			driver:  "mana",
			modules: []string{"mana"},
			names:   []string{"mana"},
			sources: []source{plainBytes},
			overlap: OverlapNone,
		},
		{
			driver:  "qedr",
			modules: []string{"qede"},
			names:   []string{"qedr"},
			overlap: OverlapNone,
		},
		{
			driver: "rxe",
			names:  []string{"rxe"},
			fabric: "Soft-RoCE",
			sources: []source{
				hwCounters(octets, "sent_bytes", "rcvd_bytes"),
				hwCounters(packetUnit, "sent_pkts", "rcvd_pkts"),
			},
			overlap: OverlapInterface,
		},
		{
			driver:  "siw",
			names:   []string{"siw", "Software iWARP"},
			fabric:  "Soft-iWARP",
			overlap: OverlapInterface,
		},
	}

	slingshot = adapter{
		driver:  "cxi",
		fabric:  "Slingshot",
		overlap: OverlapEthernet,
		sources: []source{sourceInDir("device/telemetry", octets, "hni_sts_tx_ok_octets", "hni_sts_rx_ok_octets")},
	}

	// An unlisted driver's counters may include sockets, so those are subtracted.
	unlistedAdapter = adapter{
		sources: append(slices.Clip(standardSources), plainBytes),
		overlap: OverlapEthernet,
	}
)

// findAdapter identifies a device. Software devices have no module, and any
// name, so their description counts as a name too.
func findAdapter(module, device, description string) *adapter {
	for i := range adapters {
		if slices.Contains(adapters[i].modules, module) {
			return &adapters[i]
		}
	}
	for i := range adapters {
		byDescription := adapters[i].modules == nil && module == ""
		for _, name := range adapters[i].names {
			if strings.HasPrefix(device, name) || (byDescription && strings.HasPrefix(description, name)) {
				return &adapters[i]
			}
		}
	}
	return &unlistedAdapter
}

// interfaceLag is how old a network driver's statistics can be.
func interfaceLag(module string, hasVirtualFunctions bool) time.Duration {
	switch {
	case module == "bnxt_en" || module == "qede":
		return time.Second
	case strings.HasPrefix(module, "mlx4") && hasVirtualFunctions:
		return 250 * time.Millisecond
	}
	return 0
}
