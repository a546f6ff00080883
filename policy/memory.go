package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/paddock-sandbox/paddock/policy/disk"
)

// memory is what the scopes of one policy share, since the gate makes one for
// each call. Most of a scope's lookups are for credential stores that the home
// directory does not have, and one look at a folder shows that it still has not.
type memory struct {
	credentials func() []*Rule
	folders     sync.Map // path to *absences
}

// absences are the paths in a folder that did not exist when it had this stat.
type absences struct {
	stat  fs.FileInfo
	paths sync.Map // path to error
}

func newMemory(dirs Dirs) *memory {
	return &memory{credentials: sync.OnceValue(func() []*Rule { return credentials(dirs) })}
}

// absences returns what is known of a folder as it is now, or nil if it is still changing.
func (m *memory) absences(dir string) *absences {
	stat, err := os.Lstat(dir)
	if err != nil || !stat.IsDir() || !disk.Settled(stat) {
		return nil
	}
	if known, ok := m.folders.Load(dir); ok && disk.Unchanged(known.(*absences).stat, stat) {
		return known.(*absences)
	}
	fresh := &absences{stat: stat}
	m.folders.Store(dir, fresh)
	return fresh
}

// look is [disk.Lstat], spared where the path is known to be absent.
func (s *Scope) look(path string) (disk.Info, error) {
	dir := filepath.Dir(path)
	if runtime.GOOS != "linux" || s.home == "" || !Within(dir, s.home) {
		return disk.Lstat(path)
	}
	known, ok := s.absences[dir]
	if !ok {
		known = s.Policy.memory.absences(dir)
		s.absences[dir] = known
	}
	if known == nil {
		return disk.Lstat(path)
	}
	if err, absent := known.paths.Load(path); absent {
		return disk.Info{}, err.(error)
	}
	info, err := disk.Lstat(path)
	if disk.Absent(err) {
		known.paths.Store(path, err)
	}
	return info, err
}
