package paths

import (
	"slices"

	"ibwrap/internal/model/stacks"
	"ibwrap/sampler"
)

// checkListings closes a path that the libraries' own tools refuse, from the lowest layer up.
// It stays out of the way of an obstacle that already says why.
func (l *library) checkListings(c *candidate) {
	usable := filter(c.network.ports, isUsable)
	if !c.open() || len(usable) == 0 {
		return
	}
	for i, listing := range l.software.Listings {
		listsPort := slices.ContainsFunc(usable, func(p sampler.Port) bool {
			return slices.Contains(listing.Names, p.Device) || slices.Contains(listing.Names, p.Name())
		})
		var refused bool
		subject := usable[0].Device
		switch stacks.LayerID(listing.Layer) {
		case stacks.Verbs:
			refused = !listsPort && (!c.network.fabric.NoVerbs || c.path == ncclOwnPath)
		case stacks.UCX:
			// UCX also leaves out a port that lacks the GID which a setting names.
			lacksGID := func(o Obstacle) bool { return o.Kind == NoSuchGID }
			refused = !listsPort && ridesOnUCX(c.path) && !slices.ContainsFunc(l.checkAddresses(l.ucxPicker(), c.path, usable), lacksGID)
		case stacks.OFI:
			refused = c.path.Layer() == stacks.OFI && !slices.Contains(listing.Names, c.path.Provider())
			subject = "the " + c.path.Provider() + " provider"
		}
		if refused {
			c.closeBy(Obstacle{Kind: NotListed, Subject: subject, Listing: &l.software.Listings[i]})
			return
		}
	}
}
