// Package quiet silences the standard logger, which paddock does not use.
//
// Under `ulimit -v` the Starlark library logs a harmless line as it starts, and
// that would land in every confined command's output. Go starts packages in the
// order of their paths, so this one goes first.
package quiet

import (
	"io"
	"log"
)

func init() { log.SetOutput(io.Discard) }
