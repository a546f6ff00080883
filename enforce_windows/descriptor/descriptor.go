// Package descriptor reads and writes the two parts of a Windows security descriptor that paddock
// edits: the DACL and the integrity label. It runs on any system.
//
// An ACE survives Parse and Bytes byte for byte and in its place, whether or not its type is known.
package descriptor

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
)

// ACE types (MS-DTYP 2.4.4.1).
const (
	Allow = 0x00
	Deny  = 0x01
	Label = 0x11
)

// ACE flags.
const (
	ObjectInherit    = 0x01
	ContainerInherit = 0x02
	NoPropagate      = 0x04
	InheritOnly      = 0x08
	Inherited        = 0x10
)

// What a label's mask withholds from processes below its level.
const (
	NoWriteUp   = 0x1
	NoReadUp    = 0x2
	NoExecuteUp = 0x4
)

// Control bits (MS-DTYP 2.4.6).
const (
	daclPresent   = 0x0004
	saclPresent   = 0x0010
	daclProtected = 0x1000
	selfRelative  = 0x8000
)

const (
	descriptorHeader = 20
	aclHeader        = 8
	aceHeader        = 4
)

// An ACE is one access control entry in its binary form, so == compares bit for bit.
type ACE string

// NewACE returns an entry of one of the types Allow, Deny and Label.
func NewACE(kind, flags byte, mask uint32, sid SID) ACE {
	b := binary.LittleEndian.AppendUint16([]byte{kind, flags}, uint16(aceHeader+4+len(sid)))
	return ACE(binary.LittleEndian.AppendUint32(b, mask)) + ACE(sid)
}

// Type returns the entry's type.
func (a ACE) Type() byte { return a[0] }

// Flags returns the entry's flags.
func (a ACE) Flags() byte { return a[1] }

// WithFlags returns the same entry with other flags.
func (a ACE) WithFlags(flags byte) ACE { return ACE([]byte{a[0], flags}) + a[2:] }

// IsInherited reports whether the entry came from a parent.
func (a ACE) IsInherited() bool { return a.Flags()&Inherited != 0 }

// Mask returns the entry's access mask, which every type keeps in the same place.
func (a ACE) Mask() uint32 { return binary.LittleEndian.Uint32([]byte(a[aceHeader : aceHeader+4])) }

// SID returns whom an Allow, Deny or Label entry names, and "" for other types.
func (a ACE) SID() SID {
	if kind := a.Type(); kind != Allow && kind != Deny && kind != Label {
		return ""
	}
	return leadingSID(string(a[aceHeader+4:]))
}

// MarshalText returns the entry in hexadecimal.
func (a ACE) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, []byte(a)), nil }

// UnmarshalText reads what MarshalText wrote.
func (a *ACE) UnmarshalText(text []byte) error {
	b, err := hex.AppendDecode(nil, text)
	if err != nil || len(b) < aceHeader+4 || int(binary.LittleEndian.Uint16(b[2:])) != len(b) {
		return fmt.Errorf("%q is not an ACE", text)
	}
	*a = ACE(b)
	return nil
}

// A Descriptor is an object's DACL and integrity label.
type Descriptor struct {
	DACL      []ACE
	NullDACL  bool  // there is no DACL, which lets everyone do anything; an empty one lets nobody
	Protected bool  // the DACL inherits nothing
	Labels    []ACE // the first that is not InheritOnly counts; with none the object is Medium, NoWriteUp
}

// Equal reports whether the two descriptors have the same entries in the same order.
func (d Descriptor) Equal(other Descriptor) bool {
	return d.NullDACL == other.NullDACL && d.Protected == other.Protected &&
		slices.Equal(d.DACL, other.DACL) && slices.Equal(d.Labels, other.Labels)
}

var errMalformed = errors.New("malformed security descriptor")

// Parse reads a self-relative security descriptor. Of its SACL it keeps only the labels.
func Parse(b []byte) (Descriptor, error) {
	if len(b) < descriptorHeader || b[0] != 1 {
		return Descriptor{}, errMalformed
	}
	control := binary.LittleEndian.Uint16(b[2:])
	saclAt, daclAt := binary.LittleEndian.Uint32(b[12:]), binary.LittleEndian.Uint32(b[16:])
	if control&selfRelative == 0 {
		return Descriptor{}, errMalformed
	}
	d := Descriptor{NullDACL: control&daclPresent == 0 || daclAt == 0, Protected: control&daclProtected != 0}
	var err error
	if !d.NullDACL {
		if d.DACL, err = parseACL(b, daclAt); err != nil {
			return Descriptor{}, err
		}
	}
	if control&saclPresent != 0 && saclAt != 0 {
		if d.Labels, err = parseACL(b, saclAt); err != nil {
			return Descriptor{}, err
		}
		d.Labels = slices.DeleteFunc(d.Labels, func(a ACE) bool { return a.Type() != Label })
	}
	return d, nil
}

func parseACL(b []byte, offset uint32) ([]ACE, error) {
	if uint64(offset)+aclHeader > uint64(len(b)) {
		return nil, errMalformed
	}
	b = b[offset:]
	size, count := int(binary.LittleEndian.Uint16(b[2:])), binary.LittleEndian.Uint16(b[4:])
	if size < aclHeader || size > len(b) {
		return nil, errMalformed
	}
	var aces []ACE
	for rest := b[aclHeader:size]; count > 0; count-- {
		if len(rest) < aceHeader {
			return nil, errMalformed
		}
		n := int(binary.LittleEndian.Uint16(rest[2:]))
		if n < aceHeader+4 || n > len(rest) {
			return nil, errMalformed
		}
		aces, rest = append(aces, ACE(rest[:n])), rest[n:]
	}
	return aces, nil
}

// Bytes returns the self-relative form. It always has a SACL, because an empty one is how a label is removed.
func (d Descriptor) Bytes() ([]byte, error) {
	b := make([]byte, descriptorHeader)
	b[0] = 1
	control := uint16(selfRelative | daclPresent | saclPresent)
	if d.Protected {
		control |= daclProtected
	}
	binary.LittleEndian.PutUint16(b[2:], control)
	binary.LittleEndian.PutUint32(b[12:], descriptorHeader)
	b, err := appendACL(b, d.Labels)
	if err != nil || d.NullDACL {
		return b, err
	}
	binary.LittleEndian.PutUint32(b[16:], uint32(len(b)))
	return appendACL(b, d.DACL)
}

func appendACL(b []byte, aces []ACE) ([]byte, error) {
	revision, size := byte(2), aclHeader
	for _, ace := range aces {
		size += len(ace)
		switch ace.Type() {
		case 0x05, 0x06, 0x07, 0x08, 0x0b, 0x0c, 0x0f, 0x10: // object ACEs need ACL_REVISION_DS
			revision = 4
		}
	}
	if size > math.MaxUint16 {
		return nil, fmt.Errorf("%d ACEs do not fit in an ACL, which holds 64 KiB", len(aces))
	}
	b = binary.LittleEndian.AppendUint16(append(b, revision, 0), uint16(size))
	b = append(binary.LittleEndian.AppendUint16(b, uint16(len(aces))), 0, 0)
	for _, ace := range aces {
		b = append(b, ace...)
	}
	return b, nil
}
