package policy

import (
	"maps"
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"
)

// Narrows reports whether a policy's text differs from an earlier one only by
// grants and openings that were removed, and fences that were added.
func Narrows(before, after []byte) bool {
	var old, now map[string]any
	if yaml.Unmarshal(before, &old) != nil || yaml.Unmarshal(after, &now) != nil {
		return false
	}
	within := func(part, whole any) bool {
		some, isList := part.([]any)
		all, _ := whole.([]any)
		return (isList || part == nil) && !slices.ContainsFunc(some, func(item any) bool {
			return !slices.ContainsFunc(all, func(other any) bool { return reflect.DeepEqual(item, other) })
		})
	}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(now)) {
		switch kind := Kind(key); {
		case reflect.DeepEqual(old[key], now[key]):
		case slices.Contains([]Kind{AllowedDirs, AllowRead, Sockets, Devices, "keepEnv"}, kind) && within(now[key], old[key]):
		case slices.Contains([]Kind{NoRead, NoWrite, DeniedRoots}, kind) && within(old[key], now[key]):
		default:
			return false
		}
	}
	return true
}
