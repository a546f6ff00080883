package enforcewindows

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"unicode"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// This file holds what must agree with DeepSeek Harness (DSH) bit for bit, so that the two tools
// can share a workspace.

// nonUniqueAuthority is the 4 of S-1-4. No account has such a SID, so an ACE for it means
// something only to a token that lists it as restricting.
const nonUniqueAuthority = 4

// workspaceSID returns the identity under which a workspace's commands write. The path must be
// the real one, in the case that the disk has and without a \\?\ prefix.
func workspaceSID(path string) descriptor.SID {
	return descriptor.NewSID(nonUniqueAuthority, digest(path)...)
}

// scratchSID returns the identity that may write one temporary or cache folder.
func scratchSID(path string) descriptor.SID {
	return descriptor.NewSID(nonUniqueAuthority, append(digest("temp\x00"+path), 1)...)
}

func digest(text string) []uint32 {
	const modulus = 1<<30 - 1
	sum := sha256.Sum256([]byte(text))
	return []uint32{binary.LittleEndian.Uint32(sum[:])%modulus + 1, binary.LittleEndian.Uint32(sum[4:])%modulus + 1}
}

// isDerived reports whether sid has the shape of a workspace or scratch SID.
func isDerived(sid descriptor.SID) bool {
	authority, parts := sid.Split()
	return authority == nonUniqueAuthority && (len(parts) == 2 || len(parts) == 3 && parts[2] == 1)
}

// lockName returns the file, below the temporary folder, that is locked while a directory's ACL is edited.
func lockName(path string) string {
	sum := sha256.Sum256([]byte(lowerLikeJavaScript(path)))
	return `dsh-acl-locks\` + hex.EncodeToString(sum[:8]) + ".lock"
}

// lowerLikeJavaScript adds to strings.ToLower the two special cases of Unicode's default mapping.
func lowerLikeJavaScript(text string) string {
	runes := []rune(text)
	var lower strings.Builder
	for i, r := range runes {
		switch {
		case r == 'İ':
			lower.WriteString("i\u0307")
		case r == 'Σ' && nextIsCased(runes, i, -1) && !nextIsCased(runes, i, +1):
			lower.WriteRune('ς')
		default:
			lower.WriteRune(unicode.ToLower(r))
		}
	}
	return lower.String()
}

// nextIsCased reports whether the neighbour of runes[i], past case-ignorable characters, is a cased letter.
func nextIsCased(runes []rune, i, step int) bool {
	for i += step; i >= 0 && i < len(runes); i += step {
		r := runes[i]
		ignorable := strings.ContainsRune("'.:\u00b7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a", r) ||
			unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf, unicode.Lm, unicode.Sk)
		if !ignorable {
			return unicode.In(r, unicode.Lu, unicode.Ll, unicode.Lt, unicode.Other_Lowercase, unicode.Other_Uppercase)
		}
	}
	return false
}
