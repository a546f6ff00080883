package adapter

import (
	"errors"

	"github.com/paddock-sandbox/paddock/internal/audit"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

// Command is what a host has asked its shell wrapper to run.
type Command struct {
	Session
	Args []string
	// Line is the command line in Args that is the model's own. If it cannot be told
	// from what the host put around it, it is empty: the command is confined, and nothing is opened for it.
	Line string
	// Outside marks a program of the user's, such as an MCP server, which runs unconfined.
	Outside bool
	// Done, if set, is called when the command has ended.
	Done func()
}

// Refusal is the error for a command that the policy does not let run.
type Refusal struct{ error }

// Permit judges the command line again, because a host also runs commands for which no hook
// fires, and lets other hooks rewrite them. It returns the policy to run under, and what is opened.
func (c Command) Permit(cwd string) (*policy.Policy, policy.Opening, error) {
	j, err := c.Judge(cwd)
	if err != nil {
		return nil, policy.Opening{}, err
	}
	if c.Line == "" {
		return j.Gate.Policy(), policy.Opening{}, nil
	}
	call := Call{c.Line, []gate.Request{gate.Call("bash", map[string]string{"command": c.Line})}}
	v := j.Verdict(call)
	switch {
	case v.Decision == policy.Deny:
		j.log(audit.Decided(v))
	case v.Decision != policy.Ask:
	case c.remove(approval(c.Line)) == nil:
		j.log(audit.Answered(v, true, "run by "+c.Host+" after approval"))
	default:
		v = j.Queue(call, v)
	}
	if v.Decision == policy.Deny {
		return nil, policy.Opening{}, Refusal{errors.New(v.Reason)}
	}
	p, err := j.Gate.Policy().Current() // the queue may have taken minutes
	switch {
	case err != nil || !c.Offline:
	case c.remove(networkApproval) == nil:
		j.log(audit.Answered(v, true, "run by "+c.Host+" with the network"))
	default:
		offline := *p
		offline.Network, p = policy.NetworkNone, &offline
	}
	return p, v.Opening, err
}
