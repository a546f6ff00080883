package main

import (
	"cmp"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/doctor"
)

func doctorCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try real writes and reads on this host, and say what is enforced",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := slices.Concat(
				doctor.Policy(o.policy, cmp.Or(o.workspace, "."), refusal),
				doctor.Backends(cmd.Context(), backends, newBackend),
				doctor.Warnings("kernel", gaps()),
				o.wiring(),
			)
			healthy := !slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Failed })
			if o.json {
				if err := printJSON(map[string]any{"ok": healthy, "checks": findings}); err != nil {
					return err
				}
			} else {
				printFindings(findings)
			}
			if !healthy {
				return exitError{status: 1}
			}
			return nil
		},
	}
	o.workspaceFlag(cmd)
	o.jsonFlag(cmd)
	return cmd
}

func printFindings(findings []doctor.Finding) {
	subject := ""
	for _, f := range findings {
		if f.Subject != subject {
			subject = f.Subject
			say("%s", subject)
		}
		say("  %-7s %s", f.Status, f.Text)
	}
}

// probeCommand is what doctor runs inside its sandboxes.
func probeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    doctor.ProbeCommand,
		Hidden: true,
		Run:    func(_ *cobra.Command, args []string) { doctor.Probe(os.Stdout, args) },
	}
}
