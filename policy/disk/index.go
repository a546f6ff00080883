package disk

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// Index lists folders, and remembers the listings. The zero value is empty and
// ready to use. It is not safe for concurrent use.
type Index struct {
	file    string
	folders map[string]*folder
	order   []*folder // as first listed, which keeps neighbours together
	misses  int       // listings that were read from the disk and can be kept
	reader  reader
}

type folder struct {
	path    string
	stamp   stamp // zero if the listing cannot be trusted later
	listing Listing
	valid   bool
	used    bool
}

// stamp differs for every state of a folder's entries.
type stamp struct {
	id      ID
	changed int64
}

// OpenIndex returns the index that was saved in file. A missing or damaged file gives an empty one.
func OpenIndex(file string) *Index {
	x := &Index{file: file}
	if data, err := os.ReadFile(file); err == nil {
		x.order = decode(data)
		x.Refresh()
	}
	return x
}

// Refresh forgets the listings of folders that have changed. Call it before each walk but the first.
func (x *Index) Refresh() {
	var wg sync.WaitGroup
	for part := range slices.Chunk(x.order, max(256, len(x.order)/runtime.GOMAXPROCS(0)+1)) {
		wg.Go(func() { revalidate(part) })
	}
	x.folders = make(map[string]*folder, len(x.order))
	for _, f := range x.order {
		x.folders[f.path] = f
	}
	wg.Wait()
	x.order = slices.DeleteFunc(x.order, func(f *folder) bool {
		if f.used = false; !f.valid {
			delete(x.folders, f.path)
		}
		return !f.valid
	})
}

// List returns the entries of a folder as they were at the last refresh, or later.
func (x *Index) List(path string) (Listing, error) {
	f := x.folders[path]
	if f == nil {
		listing, stamp, err := x.reader.list(path)
		if err != nil {
			return Listing{}, err
		}
		if x.folders == nil {
			x.folders = map[string]*folder{}
		}
		f = &folder{path: path, stamp: stamp, listing: listing}
		x.folders[path], x.order = f, append(x.order, f)
		if f.keepable() {
			x.misses++
		}
	}
	f.used = true
	return f.listing, nil
}

func (f *folder) keepable() bool { return f.stamp != stamp{} }

// Save writes the listings that the last walk used to the index's file, if that will save the next walk time.
func (x *Index) Save() error {
	unused := 0
	for _, f := range x.order {
		if !f.used {
			unused++
		}
	}
	// Reading a few folders again, or checking a few in vain, is cheaper than writing them all.
	if x.file == "" || x.misses+unused/8 < 32+len(x.order)/100 {
		return nil
	}
	x.misses = 0
	if err := os.MkdirAll(filepath.Dir(x.file), 0o700); err != nil {
		return err
	}
	return WriteFile(x.file, x.encode(), 0o600, false)
}

// The file is indexMagic, then a record for each folder, then a CRC-32 of it all. A record is
// device, inode and change time (8 bytes each), the lengths of path and listing (4 each), and those two.
const (
	indexMagic   = "paddock index 1\n"
	recordHeader = 32
)

func (x *Index) encode() []byte {
	size := len(indexMagic) + crc32.Size
	for _, f := range x.order {
		size += recordHeader + len(f.path) + len(f.listing.packed)
	}
	le := binary.LittleEndian
	data := append(make([]byte, 0, size), indexMagic...)
	for _, f := range x.order {
		if f.used && f.keepable() {
			data = le.AppendUint64(le.AppendUint64(le.AppendUint64(data, f.stamp.id.Device), f.stamp.id.Inode), uint64(f.stamp.changed))
			data = le.AppendUint32(le.AppendUint32(data, uint32(len(f.path))), uint32(len(f.listing.packed)))
			data = append(append(data, f.path...), f.listing.packed...)
		}
	}
	return le.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// decode returns the folders in data, which it keeps, or none if it is damaged.
func decode(data []byte) (folders []*folder) {
	le, end := binary.LittleEndian, len(data)-crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != le.Uint32(data[end:]) {
		return nil
	}
	rest, ok := strings.CutPrefix(unsafe.String(&data[0], end), indexMagic)
	for ok && len(rest) >= recordHeader {
		header := []byte(rest[:recordHeader])
		path, packed := uint64(le.Uint32(header[24:])), uint64(le.Uint32(header[28:]))
		if rest = rest[recordHeader:]; path+packed > uint64(len(rest)) {
			return nil
		}
		id := ID{le.Uint64(header), le.Uint64(header[8:])}
		folders = append(folders, &folder{
			path:    rest[:path],
			stamp:   stamp{id, int64(le.Uint64(header[16:]))},
			listing: Listing{id.Device, rest[path : path+packed]},
		})
		rest = rest[path+packed:]
	}
	return folders
}
