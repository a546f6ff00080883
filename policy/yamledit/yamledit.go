// Package yamledit changes the lists of a YAML file line by line, so that its
// comments, order, spacing and line ends stay as the owner wrote them.
//
// Each edit is read back and compared with what was meant. One that would
// change anything else is an error.
package yamledit

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// Append adds a value to the list under a top-level key, which it creates if need be.
func Append(text []byte, key string, value any) ([]byte, error) {
	var item yaml.Node
	if err := item.Encode(value); err != nil {
		return nil, err
	}
	return edit(text, key,
		func(items []any) []any { return append(items, decode(&item)) },
		func(d *document) { d.append(inline(&item)) })
}

// Remove takes the items at the given positions, in rising order, out of the
// list under a top-level key. Their comments stay.
func Remove(text []byte, key string, positions []int) ([]byte, error) {
	var err error
	for _, i := range slices.Backward(positions) {
		text, err = edit(text, key,
			func(items []any) []any { return slices.Delete(items, i, i+1) },
			func(d *document) { d.remove(i) })
		if err != nil {
			return nil, err
		}
	}
	return text, nil
}

// edit makes a change to the text, and checks it against the same change to the data.
func edit(text []byte, key string, meant func([]any) []any, change func(*document)) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("cannot edit a file that is not UTF-8; save it as UTF-8")
	}
	d := &document{key: key, newline: "\n"}
	body, marked := bytes.CutPrefix(text, []byte(byteOrderMark))
	if bytes.Contains(body, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	if err := d.load(strings.ReplaceAll(string(body), "\r\n", "\n")); err != nil {
		return nil, err
	}
	rest, items := d.data()
	items = meant(items)
	err := d.simplify()
	if err == nil {
		change(d)
		err = d.load(d.text())
	}
	if gotRest, got := d.data(); err != nil || !reflect.DeepEqual(gotRest, rest) || !slices.EqualFunc(got, items, reflect.DeepEqual) {
		return nil, fmt.Errorf("cannot change %s without disturbing the rest of the file; edit it by hand", key)
	}
	result := strings.ReplaceAll(d.text(), "\n", d.newline)
	if marked {
		result = byteOrderMark + result
	}
	return []byte(result), nil
}

const byteOrderMark = "\ufeff"

// document is a file's lines and the list being edited.
type document struct {
	key, newline    string
	lines           []string
	top, name, list *yaml.Node // nil if absent
}

func (d *document) text() string { return strings.Join(d.lines, "\n") + "\n" }

func (d *document) load(text string) error {
	d.lines, d.top, d.name, d.list = nil, nil, nil, nil
	if text != "" {
		d.lines = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	}
	var doc yaml.Node
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil || len(doc.Content) == 0 || doc.Content[0].Kind != yaml.MappingNode {
		return err
	}
	d.top = doc.Content[0]
	for pair := range slices.Chunk(d.top.Content, 2) {
		if pair[0].Value == d.key {
			d.name, d.list = pair[0], pair[1]
		}
	}
	return nil
}

// data returns the values of the other keys, and the list's items.
func (d *document) data() (rest map[string]any, items []any) {
	rest = map[string]any{}
	if d.top != nil {
		for pair := range slices.Chunk(d.top.Content, 2) {
			rest[pair[0].Value] = decode(pair[1])
		}
	}
	delete(rest, d.key)
	for _, item := range d.items() {
		items = append(items, decode(item))
	}
	return rest, items
}

func decode(n *yaml.Node) (value any) {
	_ = n.Decode(&value) // what cannot be decoded stays nil on both sides of the comparison
	return value
}

func (d *document) items() []*yaml.Node {
	list := d.list
	if list != nil && list.Kind == yaml.AliasNode {
		list = list.Alias
	}
	switch {
	case list == nil || list.ShortTag() == "!!null":
		return nil
	case list.Kind == yaml.SequenceNode:
		return list.Content
	}
	return []*yaml.Node{list}
}

// simplify rewrites the forms that cannot be edited in place as a list with one item on each line.
func (d *document) simplify() error {
	if d.top != nil && d.top.Style&yaml.FlowStyle != 0 {
		var doc yaml.Node
		if err := yaml.Unmarshal([]byte(d.text()), &doc); err != nil {
			return err
		}
		doc.Content[0].Style = 0
		text, err := yaml.Marshal(&doc)
		if err = errors.Join(err, d.load(string(text))); err != nil {
			return err
		}
	}
	if d.list == nil || d.list.Value == "" && d.list.Kind == yaml.ScalarNode || d.block() || d.closing() >= 0 {
		return nil
	}
	first, last := d.name.Line-1, lastLine(d.list)-1
	for next := last + 1; next < len(d.lines); next++ {
		if code := strings.TrimSpace(d.lines[next]); strings.HasPrefix(code, "]") || strings.HasPrefix(code, "}") {
			last = next
		} else if code != "" && code[0] != '#' {
			break
		}
	}
	indent := strings.Repeat(" ", d.name.Column-1)
	lines := append([]string{indent + d.key + ":"}, comments(d.lines[first:last+1], indent+"  ")...)
	for _, item := range d.items() {
		lines = append(lines, indent+"  - "+inline(item))
	}
	d.lines = slices.Replace(d.lines, first, last+1, lines...)
	return d.load(d.text())
}

func (d *document) block() bool {
	return d.list.Kind == yaml.SequenceNode && d.list.Style&yaml.FlowStyle == 0
}

// closing returns where the ] is of a list that is written on one line, or -1.
func (d *document) closing() int {
	line := d.lines[d.list.Line-1]
	code := strings.TrimRight(line[:commentAt(line)], " \t")
	if d.list.Kind != yaml.SequenceNode || lastLine(d.list) != d.list.Line || !strings.HasSuffix(code, "]") {
		return -1
	}
	return len(code) - 1
}

func (d *document) append(item string) {
	switch {
	case d.list == nil:
		indent := ""
		if d.top != nil {
			indent = strings.Repeat(" ", d.top.Column-1)
		}
		d.lines = append(d.lines, indent+d.key+":", indent+"  - "+item)
	case d.list.Kind != yaml.SequenceNode:
		d.lines = slices.Insert(d.lines, d.name.Line, strings.Repeat(" ", d.name.Column+1)+"- "+item)
	case d.block():
		d.lines = slices.Insert(d.lines, lastLine(d.list), strings.Repeat(" ", d.list.Column-1)+"- "+item)
	default:
		line, end := &d.lines[d.list.Line-1], d.closing()
		before := strings.TrimRight((*line)[:end], " ,")
		if len(d.list.Content) > 0 {
			item = ", " + item
		}
		*line = before + item + (*line)[len(before):]
	}
}

func (d *document) remove(i int) {
	items := d.list.Content
	if d.block() {
		first, last := items[i].Line-1, lastLine(items[i])
		for first > 0 && !strings.HasPrefix(strings.TrimSpace(d.lines[first]), "-") {
			first--
		}
		d.lines = slices.Replace(d.lines, first, last, comments(d.lines[first:last], strings.Repeat(" ", d.list.Column-1))...)
		return
	}
	line := &d.lines[d.list.Line-1]
	offset := func(n *yaml.Node) int { return len(string([]rune(*line)[:n.Column-1])) }
	if before := (*line)[:offset(items[i])]; i+1 < len(items) {
		*line = before + (*line)[offset(items[i+1]):]
	} else {
		*line = strings.TrimRight(before, " ,") + (*line)[d.closing():]
	}
}

// lastLine returns the last line on which a part of n starts.
func lastLine(n *yaml.Node) int {
	if len(n.Content) == 0 {
		return n.Line
	}
	return lastLine(n.Content[len(n.Content)-1])
}

// inline writes a node on one line, without its comments.
func inline(n *yaml.Node) string {
	var plain yaml.Node
	_ = plain.Encode([]any{decode(n)}) // decoded values always encode
	plain.Style = yaml.FlowStyle
	text, _ := yaml.Marshal(&plain)
	return strings.TrimSuffix(strings.TrimPrefix(string(text), "["), "]\n")
}

// comments returns the comments in the lines, each on a line of its own.
func comments(lines []string, indent string) (found []string) {
	for _, line := range lines {
		if at := commentAt(line); at < len(line) {
			found = append(found, indent+line[at:])
		}
	}
	return found
}

// commentAt returns where a line's comment starts, or its length.
func commentAt(line string) int {
	var quote byte
	for i := 0; i < len(line); i++ {
		starts := i == 0 || strings.IndexByte(" \t[{,", line[i-1]) >= 0
		switch c := line[i]; {
		case quote == '"' && c == '\\', quote == '\'' && strings.HasPrefix(line[i:], "''"):
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && starts && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == '#' && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t'):
			return i
		}
	}
	return len(line)
}
