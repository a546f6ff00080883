package policy

import (
	_ "embed" // for the starter policy
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed starter.yaml
var starter []byte

// Init writes a commented starter policy where [Locate] says, and returns the
// path. It never replaces a file: that is an error that matches [fs.ErrExist].
func Init(file string) (string, error) {
	file, _, err := Locate(file)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return file, err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return file, fmt.Errorf("%s: %w, and was left as it is; edit it, or move it away to start afresh", file, fs.ErrExist)
	}
	if err != nil {
		return file, err
	}
	_, err = f.Write(starter)
	if err = errors.Join(err, f.Close()); err != nil {
		os.Remove(file)
	}
	return file, err
}
