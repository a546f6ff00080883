package enforcewindows

import (
	"slices"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// Setting a label takes WRITE_OWNER, on the object and on all that inherits it. Users lack that
// right on much that they own: a folder like C:\code gives them only Modify, and a private key is
// often read-only. But an owner may always change the DACL, so paddock lends them the right for as
// long as its label stands. A sandbox gains nothing by it, since no restricting SID has the right.

const writeOwner = 0x00080000

// labelRight returns the ACE that lets the user label an object and all below it.
func labelRight(user descriptor.SID, dir bool) descriptor.ACE {
	return descriptor.NewACE(descriptor.Allow, inheritance(dir), writeOwner, user)
}

// lend adds the right if the step needs it. That is a write of its own, because a handle has the
// rights that it was opened with.
func (p *pass) lend(s step) error {
	if !s.Lends || !s.Undo.Label {
		return nil
	}
	o, allowed, err := p.openAgain(s.Path, s.ID)
	if err != nil {
		return err
	}
	o.close()
	right := labelRight(p.user, s.Dir)
	unfinished := s.repeat && slices.Contains(p.seen[s.record].DACL, right)
	if allowed&labelPart != 0 && !unfinished {
		return nil
	}
	_, err = p.rewrite(s.Path, s.info(), func(descriptor.Descriptor) (edit, part, error) {
		return func(d descriptor.Descriptor) descriptor.Descriptor {
			d.DACL = withAllow(d.DACL, right)
			return d
		}, daclPart, nil
	})
	return err
}

// unlend takes the right back once the object has no label of paddock's.
func (p *pass) unlend(s step) error {
	if !s.Lends || !s.Dirty || s.goal.level != unlabelled {
		return nil
	}
	right := labelRight(p.user, s.Dir)
	_, err := p.rewrite(s.Path, s.info(), always(func(d descriptor.Descriptor) descriptor.Descriptor {
		d.DACL = slices.DeleteFunc(slices.Clone(d.DACL), func(ace descriptor.ACE) bool { return ace == right })
		return d
	}))
	return err
}
