package policy

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	top            = "" // the path that every walk starts from: the volumes are its entries
	volumeSegments = 1  // how many names of a split path stand for its volume
	rootExample    = `a drive, like C:\`
)

// fold gives the spellings of one name the same form.
func fold(name string) string { return strings.ToUpper(name) }

// splitPath returns the names that lead from the top to path. It keeps "..".
func splitPath(path string) []string {
	path = filepath.FromSlash(path)
	volume := filepath.VolumeName(path)
	names := append([]string{volume}, strings.Split(path[len(volume):], `\`)...)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "." })
}

func join(dir, name string) string {
	if dir == top {
		return name + `\`
	}
	return strings.TrimSuffix(dir, `\`) + `\` + name
}

// trueName returns the name by which the folder dir knows its entry name.
func trueName(_, name string) string { return name }

func stateHome(home string) string {
	return cmp.Or(os.Getenv("LocalAppData"), filepath.Join(home, "AppData", "Local"))
}

// foreignPath refuses a path that was written for another system.
func foreignPath(string) *fault { return nil }

// systemDir reports whether writing in dir could change the operating system.
func systemDir(dir string) bool {
	return slices.ContainsFunc([]string{"SystemRoot", "ProgramFiles", "ProgramFiles(x86)"}, func(name string) bool {
		tree := os.Getenv(name)
		return tree != "" && Within(dir, tree)
	})
}
