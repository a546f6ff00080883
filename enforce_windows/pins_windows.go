package enforcewindows

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/policy"
)

// hold pins what the plan's labels cannot keep in place.
func hold(plan *enforce.Plan) (release func(), err error) {
	var held []secured
	release = func() {
		for _, pinned := range held {
			pinned.close()
		}
	}
	add := func(path string) (secured, bool) {
		pinned, pinErr := pin(path)
		if pinErr == nil {
			held = append(held, pinned)
		} else if !errors.Is(pinErr, fs.ErrNotExist) {
			err = cmp.Or(err, fmt.Errorf("cannot keep %s from being renamed while the command runs: %w", path, pinErr))
		}
		return pinned, pinErr == nil
	}
	dirs, links := pins(plan)
	for _, link := range links {
		add(link)
	}
	loose := map[string]bool{}
	for _, dir := range dirs {
		if pinned, ok := add(dir); ok {
			d, readErr := pinned.read()
			loose[dir] = readErr != nil || letsChildrenBeDeleted(d)
		}
	}
	for _, z := range plan.Zones {
		if z.Level != policy.Writable && loose[filepath.Dir(z.Path)] {
			add(z.Path)
		}
	}
	return release, err
}
