package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/policy"
)

func statusCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the standing grants, pending changes and running sandboxes",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			reconciler, err := newReconciler("auto")
			if err != nil {
				return err
			}
			status, err := reconciler.Status()
			if err != nil {
				return err
			}
			// What stands does not depend on the policy, so a broken one hides nothing.
			if _, err := policy.Load(o.policy); err != nil {
				notify(err.Error())
			}
			if o.json {
				return printJSON(status)
			}
			printStatus(status)
			return nil
		},
	}
	o.jsonFlag(cmd)
	return cmd
}

func printStatus(s enforce.Status) {
	if len(s.Grants) == 0 {
		say("No standing grants.")
	}
	workspace := ""
	for _, e := range s.Grants {
		if e.Workspace != workspace {
			workspace = e.Workspace
			say("workspace %s", workspace)
		}
		say("  %s  (allowedDirs %s)", e.Path, e.Rule)
	}
	if len(s.Pending) > 0 {
		say("Pending, to be retried by `paddock apply`:")
	}
	for _, e := range s.Pending {
		say("  %s %s for %s  %s", e.State, e.Path, e.Workspace, e.Error)
	}
	if len(s.Quarantine) > 0 {
		say("In the quarantine, to restore or delete:")
	}
	for _, path := range s.Quarantine {
		say("  %s", path)
	}
	if len(s.Running) == 0 {
		say("No running sandboxes.")
	} else {
		say("Running sandboxes:")
	}
	for _, r := range s.Running {
		say("  %d  %s in %s  (%s, for %s)", r.PID, r.Program, r.Workspace, r.Backend, time.Since(r.Started).Round(time.Second))
	}
}
