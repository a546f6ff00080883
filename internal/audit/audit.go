// Package audit keeps the record of decisions, approvals, grants and revocations:
// JSON lines in the state folder.
//
// Any number of processes may write at once. Each entry is one appending write,
// so entries never interleave, and none is lost to a rotation until it is among
// the oldest. Entries hold no file's contents and no variable's value.
package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

const (
	defaultSize = 8 << 20
	oldFiles    = 4
)

// Event is the kind of an entry.
type Event string

// The events.
const (
	Decision Event = "decision"
	Approval Event = "approval" // a person's answer to an ask, or the lack of one
	Grant    Event = "grant"
	Revoke   Event = "revoke"
)

// Entry is one line of the log.
type Entry struct {
	Time      time.Time     `json:"time"`
	Event     Event         `json:"event"`
	Workspace string        `json:"workspace,omitempty"`
	Tool      string        `json:"tool,omitempty"`
	Subject   string        `json:"subject,omitempty"` // the commands or the path
	Decision  policy.Action `json:"decision,omitempty"`
	Reason    string        `json:"reason,omitempty"`
	// Cause is the part of the call that was asked about or denied.
	Cause *gate.Finding `json:"cause,omitempty"`
}

// Decided is the entry for a verdict.
func Decided(v gate.Verdict) Entry {
	e := Entry{
		Event: Decision, Workspace: gate.Printable(v.Workspace), Tool: gate.Printable(v.Tool),
		Subject: v.Subject, Decision: v.Decision, Reason: v.Reason,
	}
	if v.Decision.Stricter(policy.Delegate) {
		e.Cause = new(v.Deciding())
		e.Cause.Subject = gate.Printable(e.Cause.Subject)
	}
	return e
}

// Answered is the entry for the outcome of an ask. how says who answered, or why nobody did.
func Answered(v gate.Verdict, approved bool, how string) Entry {
	e := Decided(v)
	e.Event, e.Decision, e.Reason, e.Cause = Approval, policy.Deny, how, nil
	if approved {
		e.Decision = policy.Allow
	}
	return e
}

// Changed gives the entries for what a reconcile revoked and granted.
func Changed(c enforce.Changes) (entries []Entry) {
	add := func(event Event, changes []enforce.Entry) {
		for _, change := range changes {
			e := Entry{Event: event, Workspace: change.Workspace, Subject: change.Path, Reason: "allowedDirs " + change.Rule}
			if change.Error != "" {
				e.Reason = "failed, and will be retried: " + change.Error
			}
			entries = append(entries, e)
		}
	}
	add(Revoke, c.Revoke)
	add(Grant, c.Grant)
	return entries
}

// Log is the audit log of one state folder.
type Log struct {
	path string
	size int64 // at which the file is rotated
}

// In returns the log in a state folder. It opens nothing.
func In(state string) Log { return Log{filepath.Join(state, "audit.jsonl"), defaultSize} }

// Path is the file that entries are added to.
func (l Log) Path() string { return l.path }

// Add appends entries, giving the present time to those that have none.
func (l Log) Add(entries ...Entry) error {
	var lines []byte
	for _, e := range entries {
		if e.Time.IsZero() {
			e.Time = time.Now().UTC()
		}
		line, err := json.Marshal(e)
		if err != nil {
			return err
		}
		lines = append(append(lines, line...), '\n')
	}
	if len(lines) == 0 {
		return nil
	}
	if err := l.append(lines); err != nil {
		return fmt.Errorf("cannot write the audit log: %w", err)
	}
	return nil
}

func (l Log) append(lines []byte) error {
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE | syscall.O_NONBLOCK // which spares Go four system calls
	file, err := os.OpenFile(l.path, flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(l.path), 0o700); err == nil {
			file, err = os.OpenFile(l.path, flags, 0o600)
		}
	}
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	info, statErr := file.Stat()
	if err := errors.Join(err, statErr, file.Close()); err != nil || info.Size() < l.size {
		return err
	}
	return l.rotate()
}

// name is the file that has been rotated age times.
func (l Log) name(age int) string {
	if age == 0 {
		return l.path
	}
	return fmt.Sprintf("%s.%d", l.path, age)
}

// rotate renames the files. A writer that has one open still adds to it, under its new name.
func (l Log) rotate() error {
	lock := flock.New(l.path + ".lock")
	if got, err := lock.TryLock(); !got {
		return err // another process is at it
	}
	defer lock.Close()
	if info, err := os.Stat(l.path); err != nil || info.Size() < l.size {
		return nil // another process has done it
	}
	// Shift only as far as the first gap, so that a rename that keeps failing costs no history.
	gap := 1
	for ; gap < oldFiles; gap++ {
		if _, err := os.Stat(l.name(gap)); err != nil {
			break
		}
	}
	for age := gap; age > 0; age-- {
		if os.Rename(l.name(age-1), l.name(age)) != nil {
			break // Windows refuses while the file is open; the next writer tries again
		}
	}
	return nil
}
