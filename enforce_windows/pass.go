package enforcewindows

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"slices"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// A pass brings the disk in line with the claims of some workspaces.
type pass struct {
	editor
	journal  journal
	save     func() error    // makes the journal durable
	ours     map[string]bool // the workspaces being reconciled
	thorough bool            // look at everything below a fence, and not only at the start of it

	layout   layout
	seen     map[*record]descriptor.Descriptor // read during this pass
	taken    map[*record]bool                  // already dealt with, or about to be
	failures []failure
	// These hold the folded paths at which, and below which, a failure has left something open.
	openAt, openBelow map[string]bool
}

// A failure is something that the pass could not do.
type failure struct {
	path   string
	claims []claim // of our workspaces, that are unmet because of it
	err    error
	closed bool // it leaves nothing more open than the policy says
}

// run makes claims the only ones that our workspaces have. Trouble with single objects is in
// p.failures. An error means that the journal could not be saved.
func (p *pass) run(claims []claim) error {
	p.seen, p.taken = map[*record]descriptor.Descriptor{}, map[*record]bool{}
	p.openAt, p.openBelow = map[string]bool{}, map[string]bool{}
	holders := map[claim]*record{}
	for _, r := range p.journal {
		for i, c := range r.Claims {
			holders[c], r.Claims[i].Former = r, c.Former || p.ours[c.Workspace]
		}
	}
	for _, c := range claims {
		if err := p.bind(c); err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.note(failure{path: c.Path, claims: []claim{c}, err: err})
			if r := holders[c]; r != nil {
				r.revive(c) // what cannot be looked at is not taken back
			}
		}
	}
	p.layout = p.journal.layout()
	records := slices.DeleteFunc(p.journal.sorted(), func(r *record) bool { return !p.concerns(r) })
	records = p.locate(records)
	p.layout = p.journal.layout() // some may have moved
	return p.settle(records)
}

// bind attaches a claim to the object that is at its path now.
func (p *pass) bind(c claim) error {
	o, err := p.sys.open(c.Path, false)
	if err != nil {
		return explain(c.Path, err)
	}
	defer o.close()
	path, err := o.realPath()
	if err != nil {
		return err
	}
	if fold(path) != fold(c.Path) || o.stat().link && c.Level == writable {
		return errors.New("a link has taken its place, or that of a directory above it")
	}
	if p.journal[o.stat().id] == nil {
		if err := o.checkVolume(); err != nil {
			return err
		}
	}
	d, err := o.read()
	if err != nil {
		return err
	}
	r := p.journal.add(path, o.stat())
	if !r.revive(c) {
		r.Claims = append(r.Claims, c)
	}
	p.seen[r] = d
	return nil
}

// mine returns those of claims that belong to our workspaces.
func (p *pass) mine(claims []claim) []claim {
	return slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return !p.ours[c.Workspace] })
}

// concerns reports whether the pass must look at an object: we claim it, our fence above it
// decides its label, or nobody is left to take its label back.
func (p *pass) concerns(r *record) bool {
	if len(p.mine(r.Claims)) > 0 {
		return true
	}
	if len(p.mine(p.layout.restricting(r))) == 0 {
		return len(r.Claims) == 0 && p.layout.goal(r).level == unlabelled
	}
	return len(r.Claims) == 0 || r.Dirty || p.layout.goal(r).level != r.Level
}

func (p *pass) fail(r *record, err error, closed bool) {
	if len(r.Claims) == 0 && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, errReplaced)) {
		return // a short-lived file below a fence; the next pass looks for it by its ID
	}
	claims := p.mine(r.Claims)
	if len(claims) == 0 {
		claims = p.mine(p.layout.restricting(r))
	}
	p.note(failure{path: r.Path, claims: claims, err: err, closed: closed || len(claims) == 0})
}

func (p *pass) note(f failure) {
	if p.failures = append(p.failures, f); !f.closed {
		p.openAt[fold(f.path)] = true
		for dir := range parents(fold(f.path)) {
			p.openBelow[dir] = true
		}
	}
}

// locate follows the objects that are no longer claimed by path to where they are now, and
// returns the records that could be read. A deleted object took its descriptor with it.
func (p *pass) locate(records []*record) []*record {
	return slices.DeleteFunc(records, func(r *record) bool {
		p.taken[r] = true
		if _, ok := p.seen[r]; ok {
			return false
		}
		path, d, err := p.follow(r.ID, r.Path)
		switch {
		case err == nil:
			r.Path, p.seen[r] = path, d
		case errors.Is(err, fs.ErrNotExist), r.Undo.empty() && p.layout.goal(r).level == unlabelled:
			delete(p.journal, r.ID)
		default:
			p.fail(r, err, errors.Is(err, errOffline) || p.order(r, p.layout.goal(r)) == loosen)
		}
		return err != nil
	})
}

// An order places an edit so that a running sandbox never has more than the old or the new policy gives it.
type order int

const (
	revoke order = iota
	restrict
	grant
	loosen
)

func (p *pass) order(r *record, g goal) order {
	switch {
	case slices.ContainsFunc(r.Claims, func(c claim) bool { return c.Former && c.Writer != "" && !slices.Contains(g.writers, c.Writer) }):
		return revoke
	case g.level == writable:
		return grant
	case g.level > writable && g.level >= r.Level:
		return restrict
	}
	return loosen
}

// A step is the work on one object.
type step struct {
	*record
	goal   goal
	order  order
	lost   []descriptor.SID
	before undo // the record's, before this pass journalled more
	repeat bool // an earlier edit did not finish
}

// settle journals what the records need, all at once, and then does it.
func (p *pass) settle(records []*record) error {
	var steps []step
	for _, r := range records {
		s := step{record: r, goal: p.layout.goal(r), lost: p.layout.lost(r), before: r.Undo, repeat: r.Dirty}
		s.order = p.order(r, s.goal)
		for _, sid := range s.lost {
			// Whether or not the rest succeeds. An error comes back when the step ends them again.
			_ = p.sys.endJobs(sid)
		}
		if err := p.intend(s); err != nil {
			p.fail(r, err, s.order == loosen)
			continue
		}
		steps = append(steps, s)
	}
	if slices.ContainsFunc(steps, func(s step) bool { return s.Dirty }) {
		if err := p.save(); err != nil {
			return err
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.order, b.order) })
	for _, s := range steps {
		missed, err := p.perform(s)
		if err != nil {
			p.fail(s.record, err, s.order == loosen)
		} else {
			p.finish(s)
		}
		if err := p.settle(missed); err != nil {
			return err
		}
	}
	return nil
}

// intend notes in the record what the step will add. It refuses here all that can be foreseen,
// so that an edit that could never start is not left waiting to be undone.
func (p *pass) intend(s step) error {
	d := p.seen[s.record]
	u, err := s.Undo.intend(d, s.goal)
	if err != nil {
		return err
	}
	if after := u.edit(d, s.goal); !after.Equal(d) {
		if _, err := after.Bytes(); err != nil {
			return err
		}
		o, err := p.openAgain(s.Path, s.ID)
		if err != nil {
			return err
		}
		o.close()
		s.Dirty = true
	}
	s.Undo = u
	return nil
}

// perform carries out a step. It returns what inheritance missed below a fence.
func (p *pass) perform(s step) ([]*record, error) {
	d := p.seen[s.record]
	if s.Dirty {
		if err := p.blocked(s); err != nil {
			return nil, err
		}
		var err error
		if d, err = p.rewrite(s.Path, objectInfo{id: s.ID, dir: s.Dir}, p.planner(s)); err != nil {
			return nil, err
		}
	}
	for _, sid := range s.lost {
		if err := p.sys.endJobs(sid); err != nil {
			return nil, err
		}
		if slices.Contains(d.DACL, allowACE(sid)) && sid != WorkspaceSID(s.Path) {
			p.notify(fmt.Sprintf("%s keeps an ACE for %s that paddock did not add; `paddock revoke --orphans` removes it", s.Path, sid))
		}
	}
	// What a grant failed to reach is merely closed, and not worth a second walk of a large tree.
	narrowed := s.Dirty && (s.goal.level != writable || len(s.lost) > 0)
	if !s.Dir || !narrowed && s.goal.level <= writable {
		return nil, nil
	}
	w := sweep{pass: p, lost: s.lost, repair: narrowed, budget: quickLook}
	if narrowed || p.thorough {
		w.budget = -1
	}
	defer p.showProgress("checking", s.Path)()
	err := w.below(s.Path, d, s.goal.level)
	return w.missed, err
}

// planner returns the edit for a step. It decides under the directory's lock, from the descriptor
// as it is then, because DSH may have been there since the step was journalled.
func (p *pass) planner(s step) planner {
	return func(d descriptor.Descriptor) (edit, part, error) {
		u, err := s.before.intend(d, s.goal)
		if err == nil && !reflect.DeepEqual(u, s.Undo) {
			s.Undo = u
			err = p.save()
		}
		var again part
		if s.repeat && !d.NullDACL && (u.Deny || len(u.Allows) > 0) {
			again |= daclPart
		}
		if s.repeat && u.Label {
			again |= labelPart
		}
		return func(d descriptor.Descriptor) descriptor.Descriptor { return u.edit(d, s.goal) }, again, err
	}
}

// blocked refuses to grant a directory when something in it could not be protected, and to lift
// a protection when the grant around it could not be revoked.
func (p *pass) blocked(s step) error {
	if s.order == grant && p.openBelow[fold(s.Path)] {
		return errors.New("something in it must be dealt with first")
	}
	for dir := range parents(s.Path) {
		if s.order == loosen && p.openAt[fold(dir)] {
			return fmt.Errorf("%s must be dealt with first", dir)
		}
	}
	return nil
}

func (p *pass) finish(s step) {
	for _, c := range p.mine(s.Claims) {
		if !c.Former && c.Level < s.goal.level && !slices.ContainsFunc(s.Claims, func(o claim) bool { return o.Workspace == c.Workspace && o.Level == s.goal.level }) {
			p.notify(fmt.Sprintf("%s stays %s because another workspace needs that, and Windows has one label for both; if the policy has changed, run `paddock apply`", s.Path, s.goal.level))
			break
		}
	}
	s.Claims = slices.DeleteFunc(s.Claims, func(c claim) bool { return c.Former })
	s.Level, s.Undo, s.Dirty = s.goal.level, s.Undo.reached(s.goal), false
	if s.Level == unlabelled {
		delete(p.journal, s.ID)
	}
}
