package enforcewindows

import (
	"fmt"
	"slices"

	"github.com/paddock-sandbox/paddock/enforce_windows/descriptor"
)

// checkToken compares a token, as read back, with what was asked for.
func checkToken(integrity descriptor.SID, restricting, asked []descriptor.SID) error {
	if integrity != descriptor.Low {
		return fmt.Errorf("its integrity level is %s and not Low, %s", integrity, descriptor.Low)
	}
	if !slices.Equal(slices.Sorted(slices.Values(restricting)), slices.Sorted(slices.Values(asked))) {
		return fmt.Errorf("its restricting SIDs are %s and not %s", restricting, asked)
	}
	return nil
}
