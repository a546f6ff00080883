package policy

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/paddock-sandbox/paddock/policy/disk"
)

// Watchlist says which changes on the disk can change a policy or its grants. It
// holds the folders on the way to each path and those in which a wildcard can
// match, but nothing below a match.
type Watchlist struct {
	paths   map[string]bool    // that are named or matched, and all that lead to them; folded
	folders map[string][]*node // with the patterns that go on in each
}

// Watchlist covers the policy file, its allowedDirs and workspaces, and any other absolute paths, on the disk as it is now.
func (p *Policy) Watchlist(others ...string) *Watchlist {
	s := p.anywhere()
	w := &Watchlist{paths: map[string]bool{}, folders: map[string][]*node{}}
	for _, path := range append([]string{p.File}, others...) {
		w.add(s.Resolve(path))
	}
	rules := slices.Concat(p.AllowedDirs, p.Workspaces)
	for _, r := range rules {
		place := s.place(r)
		w.add(place.dir, place.links)
	}
	for _, m := range s.expand(rules, func(folder string, at []*node) {
		w.add(folder, nil)
		w.folders[folder] = append(w.folders[folder], at...)
	}) {
		if m.Mode.IsDir() {
			w.add(m.Path, nil)
		}
	}
	return w
}

func (w *Watchlist) add(path string, links []Link) {
	for _, link := range links {
		w.add(link.Path, nil)
	}
	for ; path != filepath.Dir(path) && !w.paths[fold(path)]; path = filepath.Dir(path) {
		w.paths[fold(path)] = true
		if _, ok := w.folders[filepath.Dir(path)]; !ok {
			w.folders[filepath.Dir(path)] = nil
		}
	}
}

// Folders returns the folders to watch, each before its content. Some may not exist yet.
func (w *Watchlist) Folders() []string { return slices.Sorted(maps.Keys(w.folders)) }

// Concerns reports whether it matters that path, an entry of one of the folders, has come or gone.
func (w *Watchlist) Concerns(path string) bool {
	if w.paths[fold(path)] {
		return true
	}
	if len(step(w.folders[filepath.Dir(path)], filepath.Base(path))) == 0 {
		return false
	}
	info, err := disk.Lstat(path)
	return err == nil && info.Mode.IsDir()
}
