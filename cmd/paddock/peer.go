package main

import (
	"errors"
	"net/netip"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/integration/dsh"
)

// peerCommand tells the DSH plugin whether a connection comes from a sandbox.
func peerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "peer CLIENT SERVER",
		Hidden: true,
		Args:   cobra.ExactArgs(2),
		RunE: func(_ *cobra.Command, args []string) error {
			client, errClient := netip.ParseAddrPort(args[0])
			server, errServer := netip.ParseAddrPort(args[1])
			if err := errors.Join(errClient, errServer); err != nil {
				return err
			}
			confined, err := dsh.Confined(client, server)
			if err != nil {
				return err
			}
			return printJSON(map[string]bool{"confined": confined})
		},
	}
}
