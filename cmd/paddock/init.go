package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/policy"
)

func initCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a commented starter policy",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			file, err := policy.Init(o.policy)
			if err == nil {
				say("Wrote %s", file)
				say("Next: `paddock trust DIR` to add a trusted directory, and `paddock run -- COMMAND` in a project.")
			}
			return err
		},
	}
}
