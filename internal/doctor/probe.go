package doctor

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
)

// ProbeCommand is the hidden command of the paddock program that calls [Probe].
const ProbeCommand = "probe"

const worked = "worked"

// Probe tries each pair of an action and a path, and writes a line for each: "worked", or the error.
func Probe(out io.Writer, args []string) {
	for pair := range slices.Chunk(args, 2) {
		if err := try(pair[0], pair[len(pair)-1]); err != nil {
			fmt.Fprintf(out, "%q\n", err)
		} else {
			fmt.Fprintln(out, worked)
		}
	}
}

func try(action, path string) (err error) {
	switch action {
	case "write":
		err = os.WriteFile(path, []byte("probe\n"), 0o600)
	case "read":
		_, err = os.ReadFile(path)
	case "list":
		_, err = os.ReadDir(path)
	case "delete":
		err = os.Remove(path)
	case "rename":
		err = os.Rename(path, path+"-moved")
	case "connect":
		var conn net.Conn
		if conn, err = net.Dial("unix", path); err == nil {
			conn.Close()
		}
	default:
		err = errors.New("unknown action " + action)
	}
	return err
}
