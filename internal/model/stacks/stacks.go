// Package stacks reads profiles/stacks.yaml: the facts about MPIs, their layers and fabrics.
package stacks

import (
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"ibwrap/profiles"
	"ibwrap/sampler"
)

// Knowledge is the whole file, which explains its own keys.
type Knowledge struct {
	Stacks              []Stack
	Layers              []Layer
	Fabrics             []Fabric
	UnknownDrivers      []string            `yaml:"unknown_drivers"`
	UnfitDrivers        map[string]string   `yaml:"unfit_drivers"`
	VerbsProviders      map[string][]string `yaml:"verbs_providers"`
	PerPeerQueueDrivers []string            `yaml:"per_peer_queue_drivers"`
	OFIProviders        []OFIProvider       `yaml:"ofi_providers"`
	OFISocketProviders  []string            `yaml:"ofi_socket_providers"`
	UCXTransports       []UCXTransport      `yaml:"ucx_transports"`
	Settings            []string
	Locations           []string
}

// Stack is an MPI implementation, or another library that moves a job's data.
type Stack struct {
	ID      StackID
	Name    string
	Symbols []string
	Path    string
	Wiring  []string
	Launch  string
	Rebuild map[LayerID]string
	Show    []string
}

// Layer is a library or component that can drive RDMA.
type Layer struct {
	ID         LayerID
	Name       string
	Files      []string
	Components []string
	Install    string
}

// Fabric is a kind of network, with its good paths.
type Fabric struct {
	Ports   []string
	NoVerbs bool `yaml:"no_verbs"`
	Paths   []Path
}

// Path is a way from a stack to a fabric, written "layer" or "layer:provider".
type Path string

// Layer returns the path's layer.
func (p Path) Layer() LayerID {
	layer, _, _ := strings.Cut(string(p), ":")
	return LayerID(layer)
}

// Provider returns the part of the layer that drives the fabric, or "" if it has no such parts.
func (p Path) Provider() string {
	_, provider, _ := strings.Cut(string(p), ":")
	return provider
}

// OFIProvider is one of libfabric's RDMA providers.
type OFIProvider struct {
	Name  string
	File  string
	Needs string
	Text  string
}

// UCXTransport is one of UCX's RDMA transports.
type UCXTransport struct {
	Name    string
	Aliases []string
	Driver  string
}

// Known returns the embedded knowledge, parsed on first use.
var Known = sync.OnceValue(func() *Knowledge {
	decoder := yaml.NewDecoder(strings.NewReader(profiles.StackData()))
	decoder.KnownFields(true)
	var knowledge Knowledge
	if err := decoder.Decode(&knowledge); err != nil {
		panic(err)
	}
	return &knowledge
})

// Stack returns the stack with that id, or the zero Stack.
func (k *Knowledge) Stack(id StackID) Stack {
	return find(k.Stacks, func(s Stack) bool { return s.ID == id })
}

// Layer returns the layer with that id, or the zero Layer.
func (k *Knowledge) Layer(id LayerID) Layer {
	return find(k.Layers, func(l Layer) bool { return l.ID == id })
}

// IsSetting reports whether a variable is one of the transport settings that a record keeps.
func (k *Knowledge) IsSetting(name string) bool { return slices.Contains(k.Settings, name) }

// HasFile reports whether a file's name is that of one of the layer's libraries.
func (l Layer) HasFile(name string) bool {
	return slices.ContainsFunc(l.Files, func(start string) bool { return strings.HasPrefix(name, start) })
}

// VerbsProviderNames returns patterns for the names of the providers that may serve a driver.
func (k *Knowledge) VerbsProviderNames(driver string) []string {
	if names := k.VerbsProviders[driver]; len(names) > 0 {
		return names
	}
	return []string{"*"}
}

// VerbsProviderEntry returns how Software.MissingLibraries lists a driver's provider.
func (k *Knowledge) VerbsProviderEntry(driver string) string {
	names := k.VerbsProviders[driver]
	if len(names) == 0 {
		return "a provider for " + driver + " (lib*-rdmav*.so)"
	}
	return "the " + names[0] + " provider (lib" + names[0] + "-rdmav*.so)"
}

func find[T any](list []T, match func(T) bool) (found T) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		found = list[i]
	}
	return found
}

// StackID names an MPI implementation or its like, in stacks.yaml and in records.
type StackID string

// The stacks.
const (
	OpenMPI  StackID = "openmpi"
	IntelMPI StackID = "intel"
	MVAPICH  StackID = "mvapich"
	MPICH    StackID = "mpich"
	// NCCLStack and Gloo move the data of jobs that need no MPI.
	NCCLStack StackID = "nccl"
	Gloo      StackID = "gloo"
)

// LayerID names a library or component that can drive RDMA, in stacks.yaml and in records.
type LayerID string

// The layers.
const (
	UCX    LayerID = "ucx"
	OpenIB LayerID = "openib"
	OFI    LayerID = "ofi"
	PSM2   LayerID = "psm2"
	Verbs  LayerID = "verbs"
	DAPL   LayerID = "dapl"
	NCCL   LayerID = "nccl"
)

// StackOf returns the stack that a description names, or "" if it names none.
func StackOf(software *sampler.Software) StackID { return StackID(software.Stack) }

// In reports whether the layer is in one of a description's lists of layers.
func (id LayerID) In(layers []string) bool { return slices.Contains(layers, string(id)) }

// Words that a description of software and its readers share.
const (
	// MCAPrefix turns the name of an Open MPI parameter into that of its variable.
	MCAPrefix = "OMPI_MCA_"
	// VerbsLibrary is the library that every path through verbs needs.
	VerbsLibrary = "libibverbs.so.1"
	// UCXWorker, among the parts that are running, means that UCX is in use and not merely loaded.
	UCXWorker = "ucx/worker"
)

// What a UCX library may have, as Software.UCXFeatures lists it.
const (
	// UCXFound is in every list, so that an empty one means that nothing is known.
	UCXFound = "core"
	// UCXNegation means that a leading ^ negates UCX_TLS, as it does from 1.11.
	UCXNegation = "tls-negation"
	// UCXDeviceLists means that UCX_NET_DEVICES takes ^ and names without a port, as it does from 1.21.
	UCXDeviceLists = "device-lists"
	// UCXDeviceRanges means that UCX_NET_DEVICES takes a range such as mlx5_[0-3]:1, as it does from 1.22.
	UCXDeviceRanges = "device-ranges"
	// UCXCUDA and UCXROCm are the GPU transports, by their names in UCX_TLS.
	UCXCUDA = "cuda"
	UCXROCm = "rocm"
)

// The values of Software.Container.
const (
	Pod    = "pod"
	Docker = "docker"
)
