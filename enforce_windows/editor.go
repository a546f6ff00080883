package enforcewindows

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// An editor reads and changes single descriptors.
type editor struct {
	sys    system
	notify func(string)
}

// An edit returns a descriptor as it should be. Given its own result, it changes nothing.
type edit func(descriptor.Descriptor) descriptor.Descriptor

// A planner chooses the edit for a descriptor, and the parts to write even if they look right.
type planner func(descriptor.Descriptor) (edit, part, error)

func always(e edit) planner {
	return func(descriptor.Descriptor) (edit, part, error) { return e, noPart, nil }
}

var (
	errReplaced = errors.New("it was moved or replaced while paddock worked on it; try again")
	errNotKept  = errors.New("the system accepted the new ACL but did not keep it, as happens under Wine; nothing can be enforced here")
)

// rewrite changes one descriptor through one handle, and returns it as read back.
func (e editor) rewrite(path string, info objectInfo, plan planner) (descriptor.Descriptor, error) {
	var none descriptor.Descriptor
	if info.dir {
		defer e.showProgress("updating", path)()
		unlock, err := e.sys.lock(path)
		if err != nil {
			return none, err
		}
		defer unlock()
	}
	o, allowed, err := e.openAgain(path, info.id)
	if err != nil {
		return none, err
	}
	defer o.close()
	before, err := o.read()
	if err != nil {
		return none, err
	}
	change, parts, err := plan(before)
	if err != nil {
		return none, err
	}
	after := change(before)
	if parts = parts&allowed | changedParts(before, after); parts == noPart {
		return before, nil
	} else if parts&^allowed != 0 {
		return none, explain(path, fs.ErrPermission)
	}
	after.Labels = explicit(after.Labels)
	if err := o.write(after, parts); err != nil {
		return none, err
	}
	if after, err = o.read(); err == nil && !change(after).Equal(after) {
		err = errNotKept
	}
	return after, err
}

// openAgain opens path for editing, provided that it is still the same object, and returns the
// parts that the user may change.
func (e editor) openAgain(path string, id fileID) (object, part, error) {
	allowed := daclPart | labelPart
	o, err := e.sys.open(path, allowed)
	if errors.Is(err, fs.ErrPermission) {
		allowed = daclPart
		o, err = e.sys.open(path, allowed)
	}
	if err != nil {
		return nil, noPart, explain(path, err)
	}
	if now, err := o.realPath(); err != nil || o.stat().id != id || fold(now) != fold(path) {
		o.close()
		return nil, noPart, errReplaced
	}
	return o, allowed, nil
}

func explain(path string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf(`you may not change its permissions and label (%w); as an administrator, run: icacls "%s" /setowner YOUR-NAME /t`, err, path)
	}
	return err
}

// peek reads the object at path.
func (e editor) peek(path string) (objectInfo, descriptor.Descriptor, error) {
	o, err := e.sys.open(path, noPart)
	if err != nil {
		return objectInfo{}, descriptor.Descriptor{}, err
	}
	defer o.close()
	d, err := o.read()
	return o.stat(), d, err
}

// follow reads an object that was last seen at hint, wherever it is now.
func (e editor) follow(id fileID, hint string) (string, descriptor.Descriptor, error) {
	if o, err := e.sys.open(hint, noPart); err == nil {
		defer o.close()
		if o.stat().id == id {
			path, pathErr := o.realPath()
			d, err := o.read()
			return path, d, errors.Join(pathErr, err)
		}
	}
	path, err := e.sys.find(id, hint)
	if err != nil {
		return "", descriptor.Descriptor{}, err
	}
	info, d, err := e.peek(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.id != id {
		err = errReplaced
	}
	return path, d, explain(path, err)
}

// progressAfter is how long work stays silent.
var progressAfter = 2 * time.Second

// showProgress reports, until stop is called, that work on a tree goes on. Windows passes an ACE
// down in one call that tells nothing of how far it is, so the time is all there is to show.
func (e editor) showProgress(verb, path string) (stop func()) {
	start, done := time.Now(), make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for pause := progressAfter; ; pause = min(2*pause, 5*progressAfter) {
			select {
			case <-done:
				return
			case <-time.After(pause):
				e.notify(fmt.Sprintf("%s the permissions of every file in %s (%s so far)", verb, path, time.Since(start).Round(time.Second)))
			}
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}
