package enforcewindows

import (
	"errors"
	"slices"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

const (
	// grantMask is write data, append, write EA, write attributes, DELETE, FILE_DELETE_CHILD and
	// SYNCHRONIZE. It leaves out WRITE_DAC, with which a command could undo the rest.
	grantMask = 0x00110156

	fileDeleteChild = 0x40
	genericAll      = 0x10000000

	inheritedByAll = descriptor.ObjectInherit | descriptor.ContainerInherit
)

// inheritance returns the flags that pass an ACE on to all below an object.
func inheritance(dir bool) byte {
	if dir {
		return inheritedByAll
	}
	return 0
}

func allowACE(sid descriptor.SID) descriptor.ACE {
	return descriptor.NewACE(descriptor.Allow, inheritedByAll, grantMask, sid)
}

// denyACE closes the second way to delete a file, through a right on its parent, which a
// write-restricted token does not restrict.
func denyACE() descriptor.ACE {
	return descriptor.NewACE(descriptor.Deny, descriptor.ContainerInherit, fileDeleteChild, descriptor.Everyone)
}

// A level is what an integrity label leaves to a Low process. A greater level is stricter.
type level int

const (
	unlabelled level = iota
	writable
	readOnly
	fenced
)

func (l level) String() string {
	return [...]string{"unlabelled", "writable", "read-only", "fenced"}[l]
}

// label returns the ACE that puts an object, and all below it, at the level.
func (l level) label(dir bool) descriptor.ACE {
	mask, sid := uint32(descriptor.NoWriteUp), descriptor.Medium
	switch l {
	case writable:
		sid = descriptor.Low
	case fenced:
		// The right to execute a file is enough to map it, and so to read it.
		mask |= descriptor.NoReadUp | descriptor.NoExecuteUp
	}
	return descriptor.NewACE(descriptor.Label, inheritance(dir), mask, sid)
}

// levelOf returns the level whose label this is, inheritance aside, or unlabelled for another's label.
func levelOf(label descriptor.ACE) level {
	for l := writable; l <= fenced; l++ {
		if label.WithFlags(0) == l.label(false) {
			return l
		}
	}
	return unlabelled
}

func integrity(label descriptor.ACE) uint32 {
	if _, parts := label.SID().Split(); len(parts) == 1 {
		return parts[0]
	}
	return 0
}

// withholds reports whether labels keep from a Low process all that l does, on the object and below it.
func withholds(labels []descriptor.ACE, l level, dir bool) bool {
	if len(labels) == 0 || l < readOnly {
		return false
	}
	have, need := labels[0], l.label(dir)
	return integrity(have) >= integrity(need) && have.Mask()&need.Mask() == need.Mask() &&
		have.Flags()&(need.Flags()|descriptor.InheritOnly|descriptor.NoPropagate) == need.Flags()
}

func explicit(aces []descriptor.ACE) []descriptor.ACE {
	return slices.DeleteFunc(slices.Clone(aces), descriptor.ACE.IsInherited)
}

// explicitLevel returns the level that the object's own label sets, or unlabelled.
func explicitLevel(d descriptor.Descriptor) level {
	if own := explicit(d.Labels); len(own) == 1 {
		return levelOf(own[0])
	}
	return unlabelled
}

// isGrant reports whether the ACE lets in a workspace or scratch SID.
func isGrant(ace descriptor.ACE) bool { return ace.Type() == descriptor.Allow && isDerived(ace.SID()) }

// A goal is what the policy needs of one file or directory.
type goal struct {
	level   level
	writers []descriptor.SID
	dir     bool
}

// An undo is what paddock has changed, or may be about to, on one object. Nothing else is ever removed.
type undo struct {
	Allows     []descriptor.SID `json:"allows,omitempty"`
	Deny       bool             `json:"deny,omitempty"`
	Label      bool             `json:"label,omitempty"`
	PriorLabel []descriptor.ACE `json:"priorLabel,omitempty"`
	// PriorWriters had grants from another tool before paddock came. One that arrives later finds
	// the deny and the label in place, adds neither, and relies on them.
	PriorWriters []descriptor.SID `json:"priorWriters,omitempty"`
}

func (u undo) empty() bool { return len(u.Allows) == 0 && !u.Deny && !u.Label }

var (
	errNullDACL  = errors.New("it has a NULL DACL, which a grant and its revocation would turn into one that denies everyone; give it an ordinary one with `icacls DIR /reset`")
	errHighLabel = errors.New("it has an integrity label above Medium, which paddock does not lower")
)

// intend returns u extended by all that reaching g from d would add. It is journalled before the edit.
func (u undo) intend(d descriptor.Descriptor, g goal) (undo, error) {
	if len(g.writers) > 0 && d.NullDACL {
		return u, errNullDACL
	}
	if u.empty() {
		u.PriorWriters = u.otherWriters(d)
	}
	u.Allows = slices.Clone(u.Allows)
	for _, sid := range g.writers {
		if !slices.Contains(d.DACL, allowACE(sid)) && !slices.Contains(u.Allows, sid) {
			u.Allows = append(u.Allows, sid)
		}
	}
	u.Deny = u.Deny || len(g.writers) > 0 && !slices.Contains(d.DACL, denyACE())
	if g.level == unlabelled {
		return u, nil
	}
	if own := explicit(d.Labels); !u.Label || len(own) > 0 && explicitLevel(d) == unlabelled {
		if len(own) > 0 && integrity(own[0]) > integrity(readOnly.label(false)) && !withholds(own, g.level, g.dir) {
			return u, errHighLabel
		}
		u.Label, u.PriorLabel = true, own
	}
	return u, nil
}

// otherWriters returns who has a grant on the object that paddock did not add.
func (u undo) otherWriters(d descriptor.Descriptor) []descriptor.SID {
	var sids []descriptor.SID
	for _, ace := range explicit(d.DACL) {
		if isGrant(ace) && !slices.Contains(u.Allows, ace.SID()) {
			sids = append(sids, ace.SID())
		}
	}
	return sids
}

// edit returns d changed to meet g. Every ACE that u does not name keeps its bytes and its order.
func (u undo) edit(d descriptor.Descriptor, g goal) descriptor.Descriptor {
	reliedOn := slices.ContainsFunc(u.otherWriters(d), func(sid descriptor.SID) bool { return !slices.Contains(u.PriorWriters, sid) })
	deny := denyACE()
	dacl := slices.DeleteFunc(slices.Clone(d.DACL), func(ace descriptor.ACE) bool {
		if ace == deny {
			return u.Deny && len(g.writers) == 0 && !reliedOn
		}
		sid := ace.SID()
		return slices.Contains(u.Allows, sid) && !slices.Contains(g.writers, sid) && ace == allowACE(sid)
	})
	for _, sid := range g.writers {
		if !slices.Contains(dacl, deny) {
			dacl = slices.Insert(dacl, 0, deny)
		}
		dacl = withAllow(dacl, allowACE(sid))
	}
	d.DACL = dacl

	labels, now := explicit(d.Labels), explicitLevel(d)
	switch {
	case withholds(u.PriorLabel, g.level, g.dir):
		labels = u.PriorLabel
	case g.level != unlabelled:
		labels = []descriptor.ACE{g.level.label(g.dir)}
	case u.Label && now != unlabelled && (now != writable || !reliedOn):
		labels = u.PriorLabel
	}
	if !slices.Equal(labels, explicit(d.Labels)) {
		d.Labels = labels
	}
	return d
}

// withAllow returns dacl with the ACE after the other explicit ones, unless it has it already.
func withAllow(dacl []descriptor.ACE, ace descriptor.ACE) []descriptor.ACE {
	if slices.Contains(dacl, ace) {
		return dacl
	}
	at := slices.IndexFunc(dacl, descriptor.ACE.IsInherited)
	if at < 0 {
		at = len(dacl)
	}
	return slices.Insert(slices.Clone(dacl), at, ace)
}

// reached returns what is left to undo once the object meets g.
func (u undo) reached(g goal) undo {
	u.Allows = slices.DeleteFunc(slices.Clone(u.Allows), func(sid descriptor.SID) bool { return !slices.Contains(g.writers, sid) })
	u.Deny = u.Deny && len(g.writers) > 0
	if g.level == unlabelled {
		u.Label, u.PriorLabel = false, nil
	}
	return u
}
