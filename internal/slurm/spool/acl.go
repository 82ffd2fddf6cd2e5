package spool

import (
	"cmp"
	"encoding/binary"
	"io/fs"
	"slices"
)

// The extended attributes that hold a POSIX ACL; see acl(5) and Linux's posix_acl_xattr.h.
const (
	accessACL = "system.posix_acl_access"
	// defaultACL is the one that a directory hands on to what is made in it.
	defaultACL = "system.posix_acl_default"
	aclVersion = 2
)

// The kinds of entry, in the order that the kernel demands.
const (
	aclOwner uint16 = 1 << iota
	aclUser
	aclOwningGroup
	aclGroup
	aclMask
	aclOthers
)

// aclEntry is as the kernel stores it. Only an aclUser and an aclGroup have an ID.
type aclEntry struct {
	Kind, Permissions uint16
	ID                uint32
}

// encodeACL returns the ACL of a mode, which gives the guests what that gives the group.
func encodeACL(mode fs.FileMode, guests []aclEntry) []byte {
	owner, group, others := uint16(mode>>6&7), uint16(mode>>3&7), uint16(mode&7)
	entries := []aclEntry{{aclOwner, owner, 0}, {aclOwningGroup, group, 0}, {aclMask, group, 0}, {aclOthers, others, 0}}
	for _, guest := range guests {
		entries = append(entries, aclEntry{guest.Kind, group, guest.ID})
	}
	slices.SortFunc(entries, func(a, b aclEntry) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID)) })
	text, _ := binary.Append(binary.LittleEndian.AppendUint32(nil, aclVersion), binary.LittleEndian, slices.Compact(entries))
	return text
}

// namedIn returns the users and groups whom an ACL names, and lets read.
func namedIn(acl []byte) []aclEntry {
	const headerSize, mayRead = 4, 4
	entries := make([]aclEntry, max(0, len(acl)-headerSize)/binary.Size(aclEntry{}))
	_, _ = binary.Decode(acl[min(headerSize, len(acl)):], binary.LittleEndian, entries)
	isBarred := func(e aclEntry) bool { return e.Permissions&mayRead == 0 }
	if slices.ContainsFunc(entries, func(e aclEntry) bool { return e.Kind == aclMask && isBarred(e) }) {
		return nil
	}
	return slices.DeleteFunc(entries, func(e aclEntry) bool { return e.Kind != aclUser && e.Kind != aclGroup || isBarred(e) })
}
