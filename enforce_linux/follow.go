//go:build linux

package enforcelinux

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/enforce_linux/pid1"
	"github.com/paddock-sandbox/paddock/enforce_linux/running"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/disk"
)

// follower keeps a running sandbox in step with the policy and the disk, and stops it where it cannot.
type follower struct {
	*supervisor
	replies chan pid1.Message
	quit    chan struct{}
	done    chan error // gives why the sandbox was stopped, or nil; itself nil until started

	current   *enforce.Plan
	policy    *policy.Policy  // the last good one
	complaint string          // about the policy, so that it is made once
	tolerated map[string]bool // under bwrap: the paths that appeared with no cover
}

func newFollower(s *supervisor) *follower {
	return &follower{supervisor: s, replies: make(chan pid1.Message, 1), quit: make(chan struct{}), current: s.plan, policy: s.plan.Policy, tolerated: map[string]bool{}}
}

func (f *follower) start() {
	f.done = make(chan error, 1)
	go func() {
		err := f.loop()
		if errors.Is(err, errEnded) {
			err = nil
		} else {
			_ = f.sandbox.channel.Send(pid1.Message{Kind: pid1.Stop}) // it may have ended by itself
		}
		f.done <- err
	}()
}

// end waits for the follower, and returns why it stopped the sandbox, if it did.
func (f *follower) end() error {
	if close(f.quit); f.done == nil {
		return nil
	}
	return <-f.done
}

var errEnded = errors.New("the command has ended")

const (
	// debounce lets a burst of events, such as an editor's save, finish.
	debounce = 5 * time.Millisecond
	// restFactor keeps the searching of new folders, which a build makes all the time, to a small share of one core.
	restFactor = 50
)

func (f *follower) loop() error {
	calls := make(chan running.Call)
	if err := f.entry.Serve(calls, f.quit); err != nil {
		return fmt.Errorf("it cannot be reached to revoke a grant: %w", err)
	}
	w := newWatcher()
	defer w.close()
	w.watch(f.current)
	beat := time.NewTicker(running.Heartbeat)
	defer beat.Stop()

	// The first round finds what changed before the watching began.
	due, cost := time.Now(), time.Duration(0)
	timer := time.NewTimer(0)
	schedule := func(wait time.Duration) {
		if at := time.Now().Add(wait); due.IsZero() || at.Before(due) {
			due = at
			timer.Reset(wait)
		}
	}
	for {
		var call *running.Call
		select {
		case <-f.quit:
			return errEnded
		case <-beat.C:
			f.entry.Beat()
			continue
		case events := <-w.events:
			if urgent, deep := w.weigh(f.current, events); urgent {
				schedule(debounce)
			} else if deep {
				schedule(debounce + restFactor*cost)
			}
			continue
		case c := <-calls:
			call = &c
		case <-timer.C:
		}
		if call != nil && call.Request == running.Stop {
			return errors.New("its grants were revoked")
		}
		began := time.Now()
		// A caller that gets no answer waits for the sandbox to end.
		if err := f.refresh(); err != nil {
			return err
		}
		if call != nil {
			call.Answer(nil)
		}
		due, cost = time.Time{}, time.Since(began)
		timer.Stop()
		if added := w.watch(f.current); added || w.blind { // what changed in a folder before it was watched gave no event
			schedule(min(debounce+restFactor*cost, max(time.Second, 10*cost)))
		}
	}
}

// refresh brings the sandbox up to date. An error is a reason to stop it.
func (f *follower) refresh() error {
	f.reloadPolicy()
	changed := f.policy.Digest() != f.current.Policy.Digest()
	if _, err := f.guard.Check(); err != nil {
		return err
	}
	plan, err := f.current.Renew(f.policy)
	if err != nil {
		return err
	}
	if err := fixedLimits(f.plan, plan); err != nil {
		return err
	}
	f.guard.Learn(plan)
	if f.sandbox.method == Native {
		err = f.update(plan, changed)
	} else {
		err = f.verify(plan, changed)
	}
	if err == nil && changed { // a last look at what is no longer writable
		_, err = f.guard.Check()
	}
	if err != nil {
		return err
	}
	if f.current = plan; f.sandbox.method == Native {
		f.guard.Follow(plan)
	}
	if changed {
		f.entry.Digest = f.policy.Digest()
		_ = f.entry.Save() // an old record only makes `apply` less patient
	}
	return nil
}

func (f *follower) reloadPolicy() {
	p, err := f.policy.Current()
	if err == nil {
		f.policy, f.complaint = p, ""
	} else if err.Error() != f.complaint {
		f.complaint = err.Error()
		f.cmd.Notify(f.complaint + ". The sandbox keeps the last good policy")
	}
}

// fixedLimits returns an error if the policy has narrowed a limit that is set once, when a command starts.
func fixedLimits(start, now *enforce.Plan) error {
	lost := func(had, has []*policy.Rule) bool {
		return slices.ContainsFunc(had, func(r *policy.Rule) bool {
			return !slices.ContainsFunc(has, func(other *policy.Rule) bool { return other.Text == r.Text })
		})
	}
	was, is := start.Policy, now.Policy
	switch {
	case start.Mode == policy.FullAccess && now.Mode != policy.FullAccess:
		return errors.New("the policy's mode is now " + string(now.Mode))
	case was.Network == policy.NetworkOpen && is.Network != policy.NetworkOpen:
		return errors.New("the policy has closed the network")
	case lost(was.Sockets, is.Sockets) || lost(was.Devices, is.Devices):
		return errors.New("the policy has taken away a socket or a device")
	}
	return nil
}

// update has a native sandbox change its mounts.
func (f *follower) update(plan *enforce.Plan, changed bool) error {
	l := newLayout(plan, f.masks, f.leftToGuard(plan))
	if err := makeTempStubs(plan.Scratch.Temp(), l.tempStubs); err != nil {
		return err
	}
	ended, err := f.exchange(l.Layout, changed)
	if len(ended) > 0 {
		f.cmd.Notify("stopped what was using a path that the policy has closed: " + summarize(ended))
	}
	return err
}

// leftToGuard returns the files of a repository that the command itself is making, as with `git init`.
// Git rewrites them several times, and would fail on a mount.
func (f *follower) leftToGuard(plan *enforce.Plan) map[string]bool {
	paths := map[string]bool{}
	for _, p := range plan.Protections {
		if p.Git != 0 && p.Exists && !f.guard.Known[p.Path] && plan.Level(p.Path) == policy.Readable {
			paths[p.Path] = true
		}
	}
	return paths
}

// verify returns an error if a bwrap sandbox, which cannot be changed, now has more than it should.
func (f *follower) verify(plan *enforce.Plan, changed bool) error {
	const mend = "; bwrap cannot change a running sandbox, so run the command again"
	for _, z := range f.plan.Zones {
		if now, _ := disk.Lstat(z.Path); z.Level == policy.Writable && (plan.Level(z.Path) != policy.Writable || now.ID != z.ID) {
			return fmt.Errorf("%s is no longer writable%s", z.Path, mend)
		}
	}
	skip := f.leftToGuard(plan)
	for _, z := range plan.Zones {
		if z.Level >= f.plan.Level(z.Path) || skip[z.Path] || f.tolerated[z.Path] || !f.shows(z.Path) {
			continue
		}
		// What appears where the command can write may be its own work, and has no mask until the next command.
		access, _ := f.current.Access(z.Path)
		before, _ := f.current.Scope.Level(access)
		if f.plan.Level(filepath.Dir(z.Path)) != policy.Writable || changed && before > z.Level {
			return fmt.Errorf("%s is now %s by %s%s", z.Path, z.Level, z.Rule, mend)
		}
		f.tolerated[z.Path] = true
	}
	missing, err := f.exchange(f.layout.Layout, false)
	for _, path := range missing {
		if _, absent := disk.Lstat(path); absent == nil && plan.Level(path) < f.plan.Level(filepath.Dir(path)) {
			return fmt.Errorf("%s was replaced from outside, and has lost its cover%s", path, mend)
		}
	}
	return err
}

// shows reports whether the sandbox, as it was built, has the host's file at path.
func (f *follower) shows(path string) bool {
	var holder *pid1.Mount
	for i, m := range f.layout.Mounts {
		if policy.Within(path, m.Path) {
			holder = &f.layout.Mounts[i]
		}
	}
	return showsHost(holder)
}

// exchange sends a layout to the first process and waits for its answer.
func (f *follower) exchange(l pid1.Layout, changed bool) ([]string, error) {
	m := pid1.Message{Kind: pid1.Update, Layout: l}
	if changed {
		m.Number = 1
	}
	if f.sandbox.channel.Send(m) != nil {
		return nil, errEnded
	}
	select {
	case reply := <-f.replies:
		if reply.Text != "" {
			return reply.Names, errors.New(reply.Text)
		}
		return reply.Names, nil
	case <-f.quit:
		return nil, errEnded
	}
}
