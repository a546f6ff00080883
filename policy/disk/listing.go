package disk

import (
	"encoding/binary"
	"io/fs"
)

// Entry is a name in a folder.
type Entry struct {
	Name string
	Type fs.FileMode // the type bits only
	ID   ID
}

// Listing holds the entries of a folder, packed, so that a million files cost a few tens of megabytes.
type Listing struct {
	Folder string
	device uint64
	packed string // for each entry: inode (8 bytes), type (2), name length (2), name
}

const entryHeader = 12

func appendEntry[T string | []byte](packed []byte, name T, typ fs.FileMode, inode uint64) []byte {
	packed = binary.LittleEndian.AppendUint64(packed, inode)
	packed = binary.LittleEndian.AppendUint16(packed, uint16(typ.Type()>>16))
	packed = binary.LittleEndian.AppendUint16(packed, uint16(len(name)))
	return append(packed, name...)
}

// Entries yields the entries in no particular order.
func (l Listing) Entries(yield func(Entry) bool) {
	for rest := l.packed; len(rest) >= entryHeader; {
		header := []byte(rest[:entryHeader])
		end := min(len(rest), entryHeader+int(binary.LittleEndian.Uint16(header[10:])))
		typ := fs.FileMode(binary.LittleEndian.Uint16(header[8:])) << 16
		if !yield(Entry{rest[entryHeader:end], typ, ID{l.device, binary.LittleEndian.Uint64(header)}}) {
			return
		}
		rest = rest[end:]
	}
}
