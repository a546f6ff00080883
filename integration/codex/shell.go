package codex

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/integration"
	"github.com/paddock-sandbox/paddock/integration/adapter"
	"github.com/paddock-sandbox/paddock/policy"
)

// Shell implements [adapter.Host].
func (Host) Shell(args []string) (adapter.Command, error) {
	if len(args) != 3 {
		return adapter.Command{}, errNoTicket
	}
	line := args[2]
	ticket, err := adapter.Find(name, ticketID(args[1], line))
	if err != nil {
		return adapter.Command{}, errNoTicket
	}
	if err := ticket.End(); err != nil {
		return adapter.Command{}, fmt.Errorf("cannot use the command's ticket, as when Codex keeps paddock inside its own sandbox; ask the user to run `paddock doctor`: %w", err)
	}
	if strings.Contains(line, "apply_patch") {
		offerApplyPatch()
	}
	return adapter.Command{Session: ticket, Line: line, Args: []string{"bash", "-c", line}}, nil
}

// offerApplyPatch puts Codex's apply_patch program back on the PATH, from which a login shell may have dropped it.
// Codex itself would have taken the patch out of the command, but it sees only the wrapper.
func offerApplyPatch() {
	dirs, _ := policy.UserDirs()
	home := folder(integration.Setup{Dirs: dirs})
	links, _ := fs.Glob(os.DirFS(home), "tmp/arg0*/*/apply_patch")
	for _, link := range links {
		if _, err := os.Stat(filepath.Join(home, link)); err == nil {
			os.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Join(home, filepath.Dir(link)))
			return
		}
	}
}

var errNoTicket = errors.New("paddock's hook has left no ticket for this command; send the command itself, with no wrapper")

func ticketID(nonce, line string) string { return "ticket " + nonce + " " + line }

// wrapper is how a rewritten command starts.
func wrapper(verb string) (string, error) {
	program, err := os.Executable()
	return program + " shell " + name + " " + verb + " ", err
}

// Codex matches its rules only to words without a backslash outside quotes, so a quote is spelt this way.
const quotedQuote = `'"'"'`

func quote(line string) string { return "'" + strings.ReplaceAll(line, "'", quotedQuote) + "'" }

func unquote(word string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(word, "'"), "'"), quotedQuote, "'")
}
