package enforcewindows

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/policy"
)

// standing returns the plan whose zones stand on disk for a command's workspace. Labels bind every
// sandbox at once, so they follow the policy, and not the mode or the openings of one command.
func standing(plan *enforce.Plan) (*enforce.Plan, error) {
	mode := policy.WorkspaceWrite
	if plan.Broad || plan.Mode == policy.ReadOnly && plan.Policy.Mode == policy.ReadOnly {
		mode = policy.ReadOnly
	}
	if plan.Mode == mode && len(plan.Opening.AllowRead)+len(plan.Opening.Approved) == 0 {
		return plan, nil
	}
	return enforce.NewPlan(plan.Policy, enforce.Request{Workspace: plan.Workspace, Mode: mode})
}

// Refusal names the first thing in a plan that Windows cannot enforce, or returns nil.
func Refusal(plan *enforce.Plan) error {
	stands, err := standing(plan)
	if err != nil {
		return err
	}
	return refusal(plan, stands)
}

func refusal(plan, stands *enforce.Plan) error {
	p := plan.Policy
	switch {
	case p.Network == policy.NetworkNone:
		return errors.New("`network: none` cannot be enforced on Windows; remove it from the policy")
	case len(p.Sockets)+len(p.Devices) > 0:
		return fmt.Errorf("%s cannot be enforced on Windows; remove it from the policy", slices.Concat(p.Sockets, p.Devices)[0])
	case len(plan.Opening.Sockets) > 0:
		return fmt.Errorf("%s cannot be enforced on Windows; remove it from the command's rule", plan.Opening.Sockets[0])
	case plan.Mode == policy.FullAccess:
		return errors.New("danger-full-access cannot be enforced on Windows, where a command that may write anywhere could also read what is fenced; add the directories that it needs to allowedDirs")
	}
	for _, z := range slices.Concat(plan.Zones, stands.Zones) {
		if stands.Level(z.Path) == policy.Fenced && plan.Level(z.Path) != policy.Fenced {
			return fmt.Errorf("%s cannot be opened for one command on Windows, where its label binds every sandbox; list it under the policy's own allowRead", z.Path)
		}
	}
	return nil
}
