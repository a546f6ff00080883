package enforcewindows

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// quickLook is how many entries in the subdirectories of an unchanged store are checked before each
// command. It keeps a browser profile from costing seconds. The store's own entries, where people
// put keys, are all checked, as is everything in any other fence.
const quickLook = 128

// A sweep walks the tree below an edit and finds what inheritance did not do. Windows silently
// skips what is open exclusively, has a label of its own or does not inherit, and a file that is
// moved within a volume keeps the descriptor it had. A sweep never follows a link.
type sweep struct {
	*pass
	root   string
	lost   []descriptor.SID // who must have no ACE left
	repair bool             // remove what children still inherit from an earlier state
	budget int              // entries left to look at in subdirectories; negative for all
	missed []*record        // more open than the fence above them
}

// unreachable reports whether an entry has gone, or is closed even to paddock and so to any sandbox.
func unreachable(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// below checks the children of dir, whose descriptor is parent, against floor.
func (s *sweep) below(dir string, parent descriptor.Descriptor, floor level) error {
	names, err := s.sys.list(dir)
	if unreachable(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("list %s: %w", dir, err)
	}
	// The budget goes to the entries here before it goes to those of subdirectories.
	if s.budget >= 0 && dir != s.root {
		names = names[:min(len(names), s.budget)]
		s.budget -= len(names)
	}
	var errs []error
	for _, name := range names {
		if err := s.visit(child(dir, name), parent, floor); err != nil && len(errs) < 5 {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (s *sweep) visit(path string, parent descriptor.Descriptor, floor level) error {
	info, d, err := s.peek(path)
	if unreachable(err) {
		return nil
	}
	if err == nil && s.repair {
		d, err = s.refresh(path, info, d, parent, func(sid descriptor.SID) bool { return slices.Contains(s.lost, sid) })
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return nil
	}

	r := s.journal[info.id]
	var copied error
	for _, ace := range explicit(d.DACL) {
		if sid := ace.SID(); isGrant(ace) && slices.Contains(s.lost, sid) && !r.writes(sid) && sid != workspaceSID(path) {
			copied = fmt.Errorf("%s has its own ACE for %s, as is left when inheritance is turned off; remove it with `paddock revoke --orphans`", path, sid)
		}
	}
	// A file with several names inherits from whichever parent was edited last.
	open := floor > writable && !info.link && (!withholds(d.Labels, floor, info.dir) || floor == fenced && info.linked)
	intended := r != nil && r.Path == path && explicitLevel(d) == s.layout.goal(r).level // as another workspace's scratch space is
	if open && !intended && !s.taken[r] {
		r = s.journal.add(path, info)
		s.missed, s.seen[r], s.taken[r] = append(s.missed, r), d, true
	}
	if r != nil {
		floor = unlabelled // it has a step of its own
	}
	if !info.dir || s.budget == 0 || r != nil && len(s.lost) == 0 {
		return copied
	}
	return errors.Join(copied, s.below(path, d, floor))
}

// refresh makes an object inherit anew if it still has a revoked grant, a deny or a label that its parent no longer passes on.
func (e editor) refresh(path string, info objectInfo, d, parent descriptor.Descriptor, revoked func(descriptor.SID) bool) (descriptor.Descriptor, error) {
	withoutStale := func(d descriptor.Descriptor) descriptor.Descriptor {
		d.DACL = slices.DeleteFunc(slices.Clone(d.DACL), func(ace descriptor.ACE) bool {
			ours := isGrant(ace) && revoked(ace.SID()) || ace.WithFlags(descriptor.ContainerInherit) == denyACE()
			return ours && isStale(ace, parent.DACL)
		})
		d.Labels = slices.DeleteFunc(slices.Clone(d.Labels), func(label descriptor.ACE) bool {
			return levelOf(label) != unlabelled && isStale(label, parent.Labels)
		})
		return d
	}
	if withoutStale(d).Equal(d) {
		return d, nil
	}
	return e.rewrite(path, info, always(withoutStale))
}

// isStale reports whether ace claims to be inherited although the parent has none like it to pass on.
func isStale(ace descriptor.ACE, parent []descriptor.ACE) bool {
	return ace.IsInherited() && !slices.ContainsFunc(parent, func(from descriptor.ACE) bool {
		return from.Flags()&inheritedByAll != 0 && from.WithFlags(0) == ace.WithFlags(0)
	})
}
