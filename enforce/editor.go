package enforce

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Editor is a [Backend] that enforces plans by editing the system, as Windows' does with ACEs and
// labels. It is handed whole plans at once, because its edits depend on each other: fences stand
// on disk too, and workspaces share them.
type Editor interface {
	// Stands reports whether Edit would have nothing to do for the plan. It changes nothing.
	Stands(*Plan, Journal) bool
	// Edit revokes what the plans no longer have, and then grants what they lack. An error, as
	// opposed to a failure, means that nothing is known about the outcome.
	Edit(Work) ([]Failure, error)
}

// Work is what one reconcile asks of an [Editor].
type Work struct {
	Plans   map[string]*Plan // by workspace; a nil plan takes back all that stands for it
	Journal Journal
	// Save writes the journal to the ledger. The editor calls it before it changes the system, and when it is done.
	Save func(Journal) error
	// Thorough is set when no command is waiting, so that the editor can take its time.
	Thorough bool
}

// Journal is an editor's part of the ledger: what it has changed, and how to undo that.
type Journal struct {
	Workspaces []string        `json:"workspaces"` // those for which anything stands
	Data       json.RawMessage `json:"data"`
}

// Failure is an edit that could not be made. The next reconcile tries it again.
type Failure struct {
	Workspace, Path string
	State           State // Granting if something could not be added, Revoking if it could not be taken back
	Err             error // says what failed, and where
	// Closed is set if nothing is left more open than the policy says, so that commands may still run.
	Closed bool
}

// edit has the backend make the changes, notes in the ledger how each went, and returns what did not.
// unsettled, if not nil, keeps the revocations pending.
func (r Reconciler) edit(l *Ledger, c *Changes, work Work, unsettled error) error {
	var failures []Failure
	if editor, ok := r.Backend.(Editor); ok {
		var err error
		if failures, err = editor.Edit(work); err != nil {
			return err
		}
	}
	var errs []error
	failed, told := map[entryKey]error{}, map[string]bool{}
	for _, f := range failures {
		failed[entryKey{storable(f.Workspace), storable(f.Path)}] = f.Err
		switch text := f.Err.Error(); {
		case told[text]:
		case f.Closed && !work.Thorough:
			c.Notices = append(c.Notices, text)
		default:
			errs = append(errs, f.Err)
		}
		told[f.Err.Error()] = true
	}
	for i, e := range c.Revoke {
		c.Revoke[i].finish(Revoking, "", errors.Join(failed[e.key()], unsettled))
	}
	for _, entries := range [][]Entry{c.Grant, c.Keep} {
		for i, e := range entries {
			entries[i].finish(Granting, Standing, failed[e.key()])
		}
	}
	// The workspace's own grant and the fences have no entries, but status must show their failures too.
	for _, e := range slices.Concat(c.Revoke, c.Grant, c.Keep) {
		delete(failed, e.key())
	}
	l.Unmet = slices.DeleteFunc(l.Unmet, func(e Entry) bool {
		_, retried := work.Plans[e.Workspace]
		return retried
	})
	for _, f := range failures {
		e := Entry{Path: storable(f.Path), Workspace: storable(f.Workspace), State: f.State, Error: f.Err.Error()}
		if failed[e.key()] != nil && f.Path != "" {
			l.Unmet = append(l.Unmet, e)
			delete(failed, e.key())
		}
	}
	const most = 10
	if len(errs) > most {
		errs = append(slices.Clip(errs[:most]), fmt.Errorf("and %d more", len(errs)-most))
	}
	return errors.Join(errs...)
}

// finish notes the result of a change to the system.
func (e *Entry) finish(pending, reached State, err error) {
	if e.State, e.Error = reached, ""; err != nil {
		e.State, e.Error = pending, err.Error()
	}
}
