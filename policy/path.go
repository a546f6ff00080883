package policy

import (
	"os"
	"path/filepath"
	"strings"
)

// Within reports whether path is dir or lies below it. Both are clean and absolute.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(fold(path), fold(dir))
	return ok && (rest == "" || os.IsPathSeparator(rest[0]) || dir != "" && os.IsPathSeparator(dir[len(dir)-1]))
}

// shorten writes a path in the home directory with ~.
func shorten(path, home string) string {
	if rest, ok := strings.CutPrefix(path, home); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		return "~" + filepath.ToSlash(rest)
	}
	return path
}

func joinAll(names []string) string {
	path := top
	for _, name := range names {
		path = join(path, name)
	}
	return path
}
