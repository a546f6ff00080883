package draft

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/paddock-sandbox/paddock/policy"
)

const (
	maxEdits = 200
	// kept is enough for the saved steps, the entry that is being typed, and an undo.
	kept = 4
)

// Recent remembers the latest drafts. The page sends all its unsaved edits at
// each key, and only the new ones should cost anything. The zero value is ready.
type Recent struct {
	mu     sync.Mutex
	drafts []result // the newest last
}

type result struct {
	revision string
	edits    []Edit
	text     []byte
}

// Apply returns the policy that the edits lead to. It saves nothing.
func (r *Recent) Apply(p *policy.Policy, edits []Edit) (_ *policy.Policy, err error) {
	if len(edits) > maxEdits {
		return nil, fmt.Errorf("the limit is %d unsaved changes; save these first", maxEdits)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	start := result{revision: p.Digest()}
	for _, d := range r.drafts {
		if n := len(d.edits); d.revision == start.revision && n > len(start.edits) && n <= len(edits) && reflect.DeepEqual(d.edits, edits[:n]) {
			start = d
		}
	}
	if start.edits != nil {
		if p, err = p.Revised(start.text); err != nil {
			return nil, err
		}
		r.keep(start)
	}
	for i := len(start.edits); i < len(edits); i++ {
		if p, err = edits[i].apply(p); err != nil {
			return nil, err
		}
		r.keep(result{start.revision, edits[:i+1], p.Text()})
	}
	return p, nil
}

func (r *Recent) keep(d result) {
	r.drafts = append(slices.DeleteFunc(r.drafts, func(old result) bool {
		return old.revision != d.revision || reflect.DeepEqual(old.edits, d.edits)
	}), d)
	r.drafts = slices.Delete(r.drafts, 0, max(0, len(r.drafts)-kept))
}
