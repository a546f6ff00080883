package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/gofrs/flock"
)

// Last returns the latest n entries that keep accepts, oldest first, and a cursor
// just after them. n may be 0 for all, and keep may be nil.
func (l Log) Last(n int, keep func(Entry) bool) ([]Entry, *Cursor, error) {
	defer l.pauseRotation()()
	var entries []Entry
	end := &Cursor{log: l}
	wanted := func() bool { return n == 0 || len(entries) < n }
	for age := 0; age <= oldFiles && wanted(); age++ {
		c := Cursor{log: l}
		text, err := c.read(l.name(age))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
		if end.file == nil {
			end = &c
		}
		for len(text) > 0 && wanted() {
			start := bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
			if e, ok := decode(text[start:]); ok && (keep == nil || keep(e)) {
				entries = append(entries, e)
			}
			text = text[:start]
		}
	}
	slices.Reverse(entries)
	return entries, end, nil
}

// pauseRotation keeps the files' names still. Writers do not wait for it.
func (l Log) pauseRotation() (resume func()) {
	lock := flock.New(l.path + ".lock")
	_ = lock.RLock() // with no state folder there is nothing to rotate
	return func() { _ = lock.Close() }
}

// decode reads a line. After a full disk or a crash, half an entry may stand before a whole one.
func decode(line []byte) (e Entry, ok bool) {
	line = line[max(0, bytes.LastIndex(line, []byte(`{"time":`))):]
	ok = json.Unmarshal(line, &e) == nil && e.Event != ""
	return e, ok
}

// Cursor is a place in the log, from which to read what is added.
type Cursor struct {
	log    Log
	file   fs.FileInfo // nil before the log exists
	offset int64
}

// Next returns the entries added since the last call, across rotations. It does not wait.
func (c *Cursor) Next() ([]Entry, error) {
	defer c.log.pauseRotation()()
	age := 0
	for ; age < oldFiles; age++ {
		if info, err := os.Stat(c.log.name(age)); err == nil && c.file != nil && os.SameFile(info, c.file) {
			break
		}
	}
	var entries []Entry
	for ; age >= 0; age-- {
		text, err := c.read(c.log.name(age))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return entries, err
		}
		for line := range bytes.Lines(text) {
			if e, ok := decode(line); ok {
				entries = append(entries, e)
			}
		}
	}
	return entries, nil
}

// read moves the cursor past the last whole line of a file, and returns what it passed.
func (c *Cursor) read(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if c.file == nil || !os.SameFile(info, c.file) || info.Size() < c.offset {
		c.file, c.offset = info, 0
	}
	text, err := io.ReadAll(io.NewSectionReader(file, c.offset, info.Size()-c.offset))
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	c.offset += int64(len(text))
	return text, err
}
