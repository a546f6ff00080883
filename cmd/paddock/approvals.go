package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/audit"
	"github.com/paddock-sandbox/paddock/internal/service/control"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

func approvalsCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List and answer the asks that wait in the service's queue",
		Args:  cobra.NoArgs,
		RunE: withState(func(ctx context.Context, state string, _ []string) error {
			list, err := control.List(ctx, state)
			switch {
			case err != nil:
				return err
			case o.json:
				return printJSON(list)
			}
			printPending(list)
			return nil
		}),
	}
	o.jsonFlag(cmd)
	cmd.AddCommand(
		answerCommand("approve ID", "Let one call go ahead, once", "Approved", true),
		answerCommand("reject ID", "Deny one call", "Rejected", false),
		askCommand(),
	)
	return cmd
}

func withState(run func(ctx context.Context, state string, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		dirs, err := policy.UserDirs()
		if err != nil {
			return err
		}
		return run(cmd.Context(), dirs.State, args)
	}
}

func printPending(list []control.Pending) {
	if len(list) == 0 {
		say("Nothing is waiting for approval.")
		return
	}
	for _, p := range list {
		say("%s  %s: %s", p.ID, p.Tool, p.Subject)
		say("          %s", p.Reason)
		say("          from %s in %s; denied in %s", cmp.Or(p.From, "a host"), cmp.Or(p.Cwd, p.Workspace), time.Until(p.Expires).Round(time.Second))
	}
	say("Answer with `paddock approvals approve ID` or `paddock approvals reject ID`.")
}

func answerCommand(use, short, done string, approve bool) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: withState(func(ctx context.Context, state string, args []string) error {
			err := control.Answer(ctx, state, args[0], approve)
			if err == nil {
				say("%s %s.", done, args[0])
			}
			return err
		}),
	}
}

func askCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "ask",
		Short: "Queue a call and wait for its answer, for a host with no dialog",
		Long: `Read {"tool","subject","reason","workspace","cwd","from"} as JSON, and print {"approved","how"}.` +
			"\nIt exits with 0 only if a person approved.",
		Args: cobra.NoArgs,
		RunE: withState(func(ctx context.Context, state string, _ []string) error {
			var call control.Call
			if err := json.NewDecoder(os.Stdin).Decode(&call); err != nil {
				return fmt.Errorf("cannot read the call as JSON: %w", err)
			}
			if call.Tool == "" {
				return errors.New(`the call has no "tool"`)
			}
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			outcome := control.Ask(ctx, state, call)
			// The gate's reason names the call without its secrets, which the subject may hold.
			record(audit.Answered(gate.Verdict{Tool: call.Tool, Workspace: call.Workspace, Subject: gate.Printable(call.Reason)}, outcome.Approved, outcome.How))
			if err := printJSON(outcome); err != nil || outcome.Approved {
				return err
			}
			return exitError{status: 1}
		}),
	}
	cmd.Flags().DurationVar(&timeout, "timeout", control.Patience, "how long to wait, at most the default")
	return cmd
}
