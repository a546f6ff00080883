package enforcewindows

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// ntfs models a volume as Microsoft's "ACE Inheritance Rules", "Automatic Propagation of
// Inheritable ACEs" and SetSecurityInfo describe it. It shows that paddock is right if those are
// read right; only the enforcement suite shows what Windows does.
type ntfs struct {
	root    *node
	created int
	away    map[fileID]bool // on a drive that is not connected
	volume  error           // what checkVolume says

	rootLast bool         // propagate from the leaves up; the documentation gives no order
	before   func() error // runs before every call, and before every node that a write reaches
	writes   int
	locked   map[string]bool
	ended    []descriptor.SID
}

type node struct {
	id       fileID
	name     string
	parent   *node
	children map[string]*node // nil for a file or link
	d        descriptor.Descriptor

	link, linked bool
	busy         bool // open exclusively, so propagation passes it by
	modifyOnly   bool // another owns it, and the user has neither WRITE_DAC nor WRITE_OWNER
}

var (
	user           = descriptor.NewSID(5, 21, 1, 2, 3, 1001)
	administrators = descriptor.NewSID(5, 32, 544)
)

const fullControl = 0x1f01ff

func fullControlFor(sid descriptor.SID) descriptor.ACE {
	return descriptor.NewACE(descriptor.Allow, inheritedByAll, fullControl, sid)
}

// newNTFS returns a volume with the paths on it, spelled as on the system that runs the test. One that ends in / is a directory.
func newNTFS(paths ...string) *ntfs {
	n := &ntfs{locked: map[string]bool{}, before: func() error { return nil }}
	n.root = &node{id: "root", children: map[string]*node{}}
	n.root.d.DACL = []descriptor.ACE{fullControlFor(administrators), fullControlFor(user)}
	for _, path := range paths {
		n.create(path)
	}
	return n
}

func (n *ntfs) create(path string) {
	at, names := n.root, strings.Split(path, "/")[1:]
	for i, name := range names {
		if name == "" {
			break
		}
		if at.children[fold(name)] == nil {
			n.created++
			made := &node{id: fileID(fmt.Sprint(n.created)), name: name, parent: at}
			if i < len(names)-1 {
				made.children = map[string]*node{}
			}
			made.d = made.inherit(made.d, at.d, daclPart|labelPart)
			at.children[fold(name)] = made
		}
		at = at.children[fold(name)]
	}
}

func (n *ntfs) at(path string) *node {
	at := n.root
	for _, name := range strings.Split(strings.TrimSuffix(path, "/"), "/")[1:] {
		if at = at.children[fold(name)]; at == nil {
			return nil
		}
	}
	return at
}

func (n *ntfs) remove(path string) {
	gone := n.at(path)
	delete(gone.parent.children, fold(gone.name))
}

// move keeps the descriptor, as a move within a volume does.
func (n *ntfs) move(from, to string) {
	moved, cut := n.at(from), strings.LastIndex(to, "/")
	n.remove(from)
	moved.parent, moved.name = n.at(to[:cut]), to[cut+1:]
	moved.parent.children[fold(moved.name)] = moved
}

// change edits a descriptor as another program would.
func (n *ntfs) change(path string, edit func(*descriptor.Descriptor)) {
	target := n.at(path)
	d := target.d
	d.DACL = slices.Clone(d.DACL)
	edit(&d)
	for _, u := range target.propagate(d, daclPart|labelPart) {
		u.node.d = u.d
	}
}

func (n *ntfs) all() (nodes []*node) {
	var visit func(*node)
	visit = func(at *node) {
		nodes = append(nodes, at)
		for _, c := range at.sortedChildren() {
			visit(c)
		}
	}
	visit(n.root)
	return nodes
}

func (o *node) sortedChildren() (children []*node) {
	for _, name := range slices.Sorted(maps.Keys(o.children)) {
		children = append(children, o.children[name])
	}
	return children
}

func (o *node) path() string {
	if o.parent == nil {
		return "/"
	}
	return child(o.parent.path(), o.name)
}

// inherit returns d with what it inherits taken anew from parent.
func (o *node) inherit(d, parent descriptor.Descriptor, parts part) descriptor.Descriptor {
	passedOn := func(aces []descriptor.ACE) (copies []descriptor.ACE) {
		for _, ace := range aces {
			flags, dir := ace.Flags(), o.children != nil
			files, dirs, once := flags&descriptor.ObjectInherit != 0, flags&descriptor.ContainerInherit != 0, flags&descriptor.NoPropagate != 0
			switch {
			case !dir && files, dir && dirs && once:
				copies = append(copies, ace.WithFlags(descriptor.Inherited))
			case dir && dirs:
				copies = append(copies, ace.WithFlags(flags&inheritedByAll|descriptor.Inherited))
			case dir && files && !once:
				copies = append(copies, ace.WithFlags(descriptor.ObjectInherit|descriptor.InheritOnly|descriptor.Inherited))
			}
		}
		return copies
	}
	if parts&daclPart != 0 && !d.Protected {
		d.DACL, d.NullDACL = append(explicit(d.DACL), passedOn(parent.DACL)...), false
	}
	if parts&labelPart != 0 {
		if d.Labels = explicit(d.Labels); len(d.Labels) == 0 {
			d.Labels = passedOn(parent.Labels)
		}
	}
	return d
}

type update struct {
	node *node
	d    descriptor.Descriptor
}

// propagate returns the descriptors that setting parts of d on the node leads to, parents first.
func (o *node) propagate(d descriptor.Descriptor, parts part) []update {
	if parts&daclPart == 0 {
		d.DACL = o.d.DACL
	}
	if parts&labelPart == 0 {
		d.Labels = o.d.Labels
	}
	var updates []update
	var visit func(at *node, d, parent descriptor.Descriptor)
	visit = func(at *node, d, parent descriptor.Descriptor) {
		d = at.inherit(d, parent, parts)
		updates = append(updates, update{at, d})
		for _, c := range at.sortedChildren() {
			if !c.busy && c.mayChange(parts) {
				visit(c, c.d, d)
			}
		}
	}
	visit(o, d, o.parent.d)
	return updates
}

// mayChange reports whether the user may set the parts. An owner always has WRITE_DAC, but WRITE_OWNER only by an ACE.
func (o *node) mayChange(parts part) bool {
	mayLabel := o.d.NullDACL || slices.ContainsFunc(o.d.DACL, func(ace descriptor.ACE) bool {
		return ace.Type() == descriptor.Allow && ace.Mask()&writeOwner != 0 && (ace.SID() == user || ace.SID() == descriptor.Everyone)
	})
	return parts == noPart || !o.modifyOnly && (parts&labelPart == 0 || mayLabel)
}

// likeDriveRoot leaves the user only Modify on what inherits from the root, as C:\ does.
func (n *ntfs) likeDriveRoot() {
	const modify = 0x1301bf
	n.root.d.DACL = []descriptor.ACE{fullControlFor(administrators), descriptor.NewACE(descriptor.Allow, inheritedByAll, modify, user)}
	for _, o := range n.all()[1:] {
		o.d = o.inherit(o.d, o.parent.d, daclPart)
	}
}

// access returns what a Low token that is write-restricted to the SIDs can do with the node.
func (o *node) access(sids ...descriptor.SID) level {
	if len(o.d.Labels) == 0 {
		return readOnly
	}
	if label := o.d.Labels[0]; label.SID() != descriptor.Low && label.Mask()&descriptor.NoReadUp != 0 {
		return fenced
	} else if label.SID() != descriptor.Low {
		return readOnly
	}
	for _, ace := range o.d.DACL {
		const writeData = 0x2
		if ace.Type() == descriptor.Allow && ace.Flags()&descriptor.InheritOnly == 0 && ace.Mask()&writeData != 0 && slices.Contains(sids, ace.SID()) {
			return writable
		}
	}
	return readOnly
}

type handle struct {
	*node
	volume *ntfs
	parts  part
}

func (*ntfs) user() (descriptor.SID, error) { return user, nil }

func (n *ntfs) open(path string, parts part) (object, error) {
	if err := n.before(); err != nil {
		return nil, err
	}
	switch found := n.at(path); {
	case found == nil || n.away[found.id]:
		return nil, fs.ErrNotExist
	case !found.mayChange(parts):
		return nil, fs.ErrPermission
	default:
		return handle{found, n, parts}, nil
	}
}

func (n *ntfs) find(id fileID, _ string) (string, error) {
	if n.away[id] {
		return "", errOffline
	}
	for _, found := range n.all() {
		if found.id == id {
			return found.path(), n.before()
		}
	}
	return "", fs.ErrNotExist
}

func (n *ntfs) list(dir string) (names []string, err error) {
	for _, c := range n.at(dir).sortedChildren() {
		names = append(names, c.name)
	}
	return names, n.before()
}

func (n *ntfs) lock(dir string) (func(), error) {
	if err := n.before(); err != nil {
		return nil, err
	}
	n.locked[fold(dir)] = true
	return func() { delete(n.locked, fold(dir)) }, nil
}

func (n *ntfs) endJobs(sid descriptor.SID) error {
	if err := n.before(); err != nil {
		return err
	}
	n.ended = append(n.ended, sid)
	return nil
}

func (h handle) stat() objectInfo {
	return objectInfo{id: h.id, dir: h.children != nil, link: h.link, linked: h.linked}
}
func (h handle) realPath() (string, error) { return h.path(), nil }
func (h handle) checkVolume() error        { return h.volume.volume }
func (h handle) close()                    {}

// read goes through the binary form, so nothing is shared with the model.
func (h handle) read() (descriptor.Descriptor, error) {
	raw, err := h.d.Bytes()
	if err = errors.Join(err, h.volume.before()); err != nil {
		return descriptor.Descriptor{}, err
	}
	return descriptor.Parse(raw)
}

func (h handle) write(d descriptor.Descriptor, parts part) error {
	if parts&^h.parts != 0 || h.children != nil && !h.volume.locked[fold(h.path())] {
		panic("a write without the rights or the lock: " + h.path())
	}
	h.volume.writes++
	updates := h.propagate(d, parts)
	if h.volume.rootLast {
		slices.Reverse(updates)
	}
	for _, u := range updates {
		if err := h.volume.before(); err != nil {
			return err
		}
		u.node.d = u.d
	}
	return h.volume.before()
}
