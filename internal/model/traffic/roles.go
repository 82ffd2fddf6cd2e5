// Package traffic holds the terms in which traffic is sorted.
package traffic

import (
	"path"
	"slices"

	"ibwrap/profiles"
	"ibwrap/sampler"
)

// Role is the part that an interface plays under a profile.
type Role struct {
	// Transport is empty for an interface that is ignored, or is neither IPoIB nor Ethernet.
	Transport profiles.Transport
	// Counted means that its bytes add to the transport's total.
	Counted bool
	// Ignored means that the profile leaves it out.
	Ignored bool
}

// RoleOf returns an interface's role, by the profile's patterns or else by its link type.
func RoleOf(netdev *sampler.Interface, patterns *profiles.Interfaces) Role {
	switch {
	case matches(patterns.Ignore, netdev.Name):
		return Role{Ignored: true}
	case matches(patterns.IPoIB, netdev.Name):
		return Role{Transport: profiles.IPoIB, Counted: true}
	case matches(patterns.Ethernet, netdev.Name):
		return Role{Transport: profiles.Ethernet, Counted: true}
	case netdev.Kind == sampler.KindIPoIB:
		return Role{Transport: profiles.IPoIB, Counted: !netdev.Repeats}
	case netdev.Kind == sampler.KindEthernet:
		return Role{Transport: profiles.Ethernet, Counted: !netdev.Repeats}
	}
	return Role{}
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
