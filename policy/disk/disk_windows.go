package disk

import (
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Lstat describes the file at path.
func Lstat(path string) (Info, error) {
	stat, err := os.Lstat(path)
	if err != nil {
		return Info{}, err
	}
	return Info{Mode: stat.Mode(), ID: ID{Inode: number(path)}, Links: 1}, nil
}

func number(path string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(path))
	return h.Sum64()
}

// Changed returns when a file's content last changed.
func Changed(stat fs.FileInfo) time.Time { return stat.ModTime() }

type reader struct{}

// list gives no stamp, so the index keeps nothing: a program can set every time of a folder here.
func (reader) list(path string) (Listing, stamp, error) {
	entries, err := os.ReadDir(path)
	var packed []byte
	for _, e := range entries {
		packed = appendEntry(packed, e.Name(), e.Type(), number(filepath.Join(path, e.Name())))
	}
	return Listing{packed: string(packed)}, stamp{}, err
}

func revalidate([]*folder) {}
