package sampler

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ibwrap/internal/hostfs"
)

// portReader reads one port below /sys/class/infiniband or /sys/class/cxi. See
// the kernel's Documentation/ABI/stable/sysfs-class-infiniband.
type portReader struct {
	device         string
	number         int
	deviceDir, dir string
	guard          guard[portReading]

	// Only the guarded goroutine touches what follows.
	adapter *adapter
	source  *source
	// perfquery is the program that replaces a narrow or unreadable source.
	perfquery string
	last      portReading
}

// portReading is a port with the hints that connect it to its interfaces.
type portReading struct {
	Port
	guid, bus string
	netdevs   []string
	lag       time.Duration
}

// discoverPorts lists the ports, keeping the readers that it already has.
func discoverPorts(known []*portReader) (ports []*portReader, problem string) {
	add := func(port *portReader) {
		if i := slices.IndexFunc(known, func(k *portReader) bool { return k.dir == port.dir }); i >= 0 {
			port = known[i]
		}
		ports = append(ports, port)
	}
	class := hostfs.Sys("class/infiniband")
	devices, err := os.ReadDir(class)
	if err != nil && (!errors.Is(err, fs.ErrNotExist) || !hostfs.Exists(hostfs.Sys("class"))) {
		problem = err.Error()
	}
	for _, device := range devices {
		dir := filepath.Join(class, device.Name())
		if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
			continue
		}
		numbers := hostfs.List(dir, "ports")
		if len(numbers) == 0 {
			// Its ports are hidden, which is not the same as having none.
			numbers = []string{"1"}
		}
		for _, name := range numbers {
			if number, err := strconv.Atoi(name); err == nil {
				add(&portReader{device: device.Name(), number: number, deviceDir: dir, dir: filepath.Join(dir, "ports", name)})
			}
		}
	}
	for _, device := range hostfs.List(hostfs.Sys("class/cxi")) {
		dir := hostfs.Sys("class/cxi", device)
		add(&portReader{device: device, number: 1, deviceDir: dir, dir: dir, adapter: &slingshot})
	}
	return ports, problem
}

func (r *portReader) read(full bool) portReading {
	if r.last.Device == "" {
		r.describe()
	}
	if full {
		r.readLink()
	}
	r.readCounters(full)
	return r.last
}

// describe reads what cannot change while the device exists.
func (r *portReader) describe() {
	module := hostfs.LinkName(r.deviceDir, "device/driver")
	if r.adapter == nil {
		r.adapter = findAdapter(module, r.device, hostfs.Attribute(r.deviceDir, "node_desc"))
	}
	p := &r.last
	p.Device, p.Number, p.lag = r.device, r.number, r.adapter.lag
	p.Driver = cmp.Or(r.adapter.driver, module)
	p.bus, _ = filepath.EvalSymlinks(filepath.Join(r.deviceDir, "device"))

	linkLayer := hostfs.Attribute(r.dir, "link_layer")
	fabric, overlap := "RoCE", cmp.Or(r.adapter.overlap, OverlapEthernet)
	switch nodeType := hostfs.Attribute(r.deviceDir, "node_type"); {
	case strings.Contains(nodeType, "RNIC") || strings.HasPrefix(r.device, "i40iw"):
		fabric = "iWARP"
	case linkLayer == "InfiniBand" || linkLayer == "" && slices.ContainsFunc(r.adapter.sources, isPMA):
		fabric, overlap = "InfiniBand", OverlapIPoIB
	case linkLayer != "Ethernet":
		fabric = "RDMA"
	}
	p.Fabric, p.Overlap = cmp.Or(r.adapter.fabric, fabric), overlap

	if overlap == OverlapIPoIB {
		p.guid = lastEightBytes(hostfs.Attribute(r.dir, "gids/0"))
	} else if name := cmp.Or(hostfs.Attribute(r.deviceDir, "parent"), hostfs.Attribute(r.dir, "gid_attrs/ndevs/0")); name != "" {
		p.netdevs = []string{name}
	}
}

func isPMA(s source) bool { return s.name == pmaSource }

func (r *portReader) readLink() {
	p := &r.last
	p.State = stateName(hostfs.Attribute(r.dir, "state"))
	p.PhysicalState = stateName(hostfs.Attribute(r.dir, "phys_state"))
	p.Rate, p.Lanes = parseRate(hostfs.Attribute(r.dir, "rate"))
	p.Errors = nil
	if !p.Down() {
		p.Errors = readErrors(r.dir)
	}
	if r.adapter != &slingshot {
		p.Access = checkAccess(r.device)
	}
}

// stateName turns "4: ACTIVE" into "ACTIVE".
func stateName(text string) string {
	return strings.TrimSpace(text[strings.IndexByte(text, ':')+1:])
}

// parseRate reads "100 Gb/sec (4X EDR)".
func parseRate(text string) (rate Reading[BitRate], lanes string) {
	number, rest, _ := strings.Cut(text, " Gb/sec")
	gigabits, err := strconv.ParseFloat(number, 64)
	if plausible := gigabits > 0 && gigabits < 1e6; err != nil || !plausible {
		return rate, ""
	}
	return Known(BitRate(gigabits * 1e9)), strings.Trim(rest, " ()")
}

// lastEightBytes returns the port GUID that ends a GID or an IPoIB address.
func lastEightBytes(address string) string {
	hex := strings.ToLower(strings.ReplaceAll(address, ":", ""))
	if len(hex) < 32 || strings.Trim(hex[len(hex)-16:], "0") == "" {
		return ""
	}
	return hex[len(hex)-16:]
}
