// Package opencode puts opencode under the policy.
//
// A small plugin forwards each tool call to paddock's hook. Commands are not rewritten: opencode
// runs them through its shell setting, so its own rules see what the model typed.
package opencode

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/integration"
	"github.com/paddock-sandbox/paddock/integration/adapter"
	"github.com/paddock-sandbox/paddock/policy"
)

const name = "opencode"

var instructions = adapter.Instructions{Names: []string{"AGENTS.md", "CLAUDE.md", "CONTEXT.md"}}

// Host is opencode.
type Host struct{}

// Name implements [integration.Host].
func (Host) Name() string { return name }

// Hook implements [adapter.Host]. The plugin sends the folder that opencode started in as every event's cwd.
func (Host) Hook(policyFile string, e adapter.Event) (adapter.Answer, error) {
	j, err := e.Judge(adapter.Session{Host: name, Policy: policyFile, Workspace: e.Cwd})
	if err != nil {
		return adapter.Answer{}, err
	}
	switch e.Name {
	case adapter.PreToolUse:
		return beforeTool(j, e), nil
	case adapter.PostToolUse:
		return filter(j, e)
	case adapter.SessionStart:
		dirs, err := trusted(j)
		return adapter.Answer{Trusted: dirs}, err
	}
	// This is before each request to the model, for which opencode reads the instructions anew.
	if err := instructions.Vet(j); err != nil {
		return adapter.Answer{Decision: policy.Deny, Reason: "paddock: " + err.Error()}, nil
	}
	text, err := j.Context()
	return adapter.Answer{Context: text}, err
}

func beforeTool(j adapter.Judge, e adapter.Event) adapter.Answer {
	answer := adapter.Decide(j.Settle(translate(j, e)))
	// Given a file, grep searches the folder that it is really in, but names the results as if they lay beside the link.
	if path := e.Input.Text("path"); e.Tool == "grep" && path != "" {
		if resolved, err := filepath.EvalSymlinks(j.Abs(path)); err == nil && resolved != path {
			answer.Input = adapter.Input{}.With("path", resolved)
		}
	}
	return answer
}

func translate(j adapter.Judge, e adapter.Event) adapter.Call {
	in := e.Input
	switch e.Tool {
	case "bash":
		return in.Command("workdir", "workdir")
	case "read":
		return instructions.Above(j, in.File("read", "filePath"), in.Text("filePath"))
	case "write", "edit", "lsp":
		return in.File(e.Tool, "filePath")
	case "grep", "glob":
		return in.Search(e.Tool)
	case "apply_patch":
		return adapter.Patch(in.Text("patchText"))
	case "task":
		return in.Other(e.Tool).Mentions(in.Text("prompt"), e.Worktree, e.Cwd)
	}
	return in.Other(e.Tool)
}

// trusted returns the folders outside the workspace that opencode need not ask about.
func trusted(j adapter.Judge) ([]string, error) {
	p := j.Gate.Policy()
	scope, err := p.Scope(j.Workspace, j.Mode, policy.Opening{})
	if err != nil {
		return nil, err
	}
	dirs := []string{scope.Scratch.Temp()}
	for _, m := range scope.Expand(slices.DeleteFunc(slices.Clone(p.AllowedDirs), func(r *policy.Rule) bool { return !scope.Applies(r) })) {
		dirs = append(dirs, m.Path)
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return strings.ContainsAny(dir, `*?\`) }), nil
}

// Shell implements [adapter.Host]. A tool call always comes as -c COMMAND. Without a
// command it is the terminal that opencode opens for the user, which stays outside the sandbox.
func (Host) Shell(args []string) (adapter.Command, error) {
	if len(args) == 0 || slices.Equal(args, []string{"-l"}) {
		dirs, err := policy.UserDirs()
		own, _ := readWiring(integration.Setup{Dirs: dirs}) // any shell will do
		return adapter.Command{Args: append([]string{cmp.Or(own.Shell, os.Getenv("SHELL"), "bash")}, args...), Outside: true}, err
	}
	if len(args) != 2 || args[0] != "-c" {
		return adapter.Command{}, errors.New("expected -c COMMAND from opencode; `paddock doctor` checks its version")
	}
	s, err := adapter.Find(name, os.Getenv("PADDOCK_SESSION"))
	return adapter.Command{Session: s, Line: args[1], Args: []string{"bash", "-c", args[1]}}, err
}
