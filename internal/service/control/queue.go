package control

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// The limits of the queue. Past one, an ask is denied at once.
const (
	maxPending = 1000
	maxBytes   = 16 << 20
)

// ErrGone says that an ask is not in the queue.
var ErrGone = errors.New("no such ask is waiting; it was answered, withdrawn or timed out")

// Queue holds the calls that wait for a person. It lives in memory alone, so a restart denies them all.
type Queue struct {
	// Changed, if set, is called when a call has joined or left.
	Changed func()

	mu      sync.Mutex
	waiting []*waiter
	bytes   int
}

type waiter struct {
	Pending
	answer chan Outcome
}

func (c Call) size() int {
	return len(c.Tool) + len(c.Subject) + len(c.Reason) + len(c.Workspace) + len(c.Cwd) + len(c.From)
}

// List returns the calls that wait, oldest first.
func (q *Queue) List() []Pending {
	q.mu.Lock()
	defer q.mu.Unlock()
	list := make([]Pending, len(q.waiting))
	for i, w := range q.waiting {
		list[i] = w.Pending
	}
	return list
}

// Answer ends one call's wait. where says where the person answered, like "on the page".
func (q *Queue) Answer(id string, approve bool, where string) error {
	outcome := Outcome{How: "rejected " + where}
	if approve {
		outcome = Outcome{Approved: true, How: "approved " + where}
	}
	if !q.end(id, outcome) {
		return ErrGone
	}
	return nil
}

// wait queues a call until it is answered, its time is up or ctx ends.
func (q *Queue) wait(ctx context.Context, call Call, patience time.Duration) Outcome {
	now := time.Now()
	// IDs are random, so that an answer meant for an ask from before a restart fits no other.
	w := &waiter{Pending{strings.ToLower(rand.Text()[:8]), call, now, now.Add(patience)}, make(chan Outcome, 1)}
	if !q.add(w) {
		return Outcome{How: fmt.Sprintf("as the approval queue is full (%d asks or %d MiB)", maxPending, maxBytes>>20)}
	}
	q.changed()
	select {
	case outcome := <-w.answer:
		return outcome
	case <-time.After(patience):
		q.end(w.ID, Outcome{How: timedOut})
	case <-ctx.Done():
		q.end(w.ID, Outcome{How: "as the service stopped before an answer"})
	}
	return <-w.answer
}

func (q *Queue) add(w *waiter) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == maxPending || q.bytes+w.size() > maxBytes {
		return false
	}
	q.waiting, q.bytes = append(q.waiting, w), q.bytes+w.size()
	return true
}

// end gives a call its outcome, unless it has one already.
func (q *Queue) end(id string, outcome Outcome) bool {
	q.mu.Lock()
	i := slices.IndexFunc(q.waiting, func(w *waiter) bool { return w.ID == id })
	if i >= 0 {
		q.waiting[i].answer <- outcome
		q.bytes -= q.waiting[i].size()
		q.waiting = slices.Delete(q.waiting, i, i+1)
	}
	q.mu.Unlock()
	if i >= 0 {
		q.changed()
	}
	return i >= 0
}

func (q *Queue) changed() {
	if q.Changed != nil {
		q.Changed()
	}
}
