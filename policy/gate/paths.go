package gate

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
)

// resolve makes a path absolute without cleaning it, since a link may stand before a "..".
func resolve(dir, path string) string {
	switch {
	case path == "":
		return dir
	case filepath.IsAbs(path):
		return path
	case os.IsPathSeparator(path[0]):
		return filepath.VolumeName(dir) + path
	case filepath.VolumeName(path) != "": // C:name starts at that drive's current directory
		drive := filepath.VolumeName(path)
		if !strings.EqualFold(drive, filepath.VolumeName(dir)) {
			dir = drive + string(filepath.Separator)
		}
		return resolve(dir, path[len(drive):])
	}
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + path
}

// readings judges a path as the kernel reads it and, since hosts may collapse
// ".." before they follow links, also as they would.
func readings(path string, access func(string) (policy.Access, error)) ([]policy.Access, error) {
	const longest = 32 << 10
	if len(path) > longest || strings.Contains(path, "\x00") {
		return nil, errors.New("a path is longer than 32 KiB or holds a NUL character")
	}
	paths := []string{path}
	if strings.Contains(path, "..") {
		paths = append(paths, filepath.Clean(path))
	}
	if translated, ok := posixDrive(path); ok {
		paths = append(paths, translated)
	}
	all := make([]policy.Access, len(paths))
	for i, path := range paths {
		var err error
		if all[i], err = access(path); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// posixDrive reads a Windows path that was written as /c/dir, /cygdrive/c/dir or
// /mnt/c/dir the way Git Bash, Cygwin, WSL and some hosts' file tools do.
func posixDrive(path string) (string, bool) {
	volume := filepath.VolumeName(path)
	if volume == "" || !strings.HasPrefix(path[len(volume):], "/") {
		return "", false
	}
	rest := filepath.ToSlash(filepath.Clean(path[len(volume):]))
	rest = strings.TrimPrefix(strings.TrimPrefix(rest, "/cygdrive"), "/mnt") + "/"
	if len(rest) < 3 || rest[0] != '/' || rest[2] != '/' {
		return "", false
	}
	return rest[1:2] + ":" + rest[2:], true
}
