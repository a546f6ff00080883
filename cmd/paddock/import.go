package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/integration"
)

func importCommand(o *options) *cobra.Command {
	return hostCommand(o, "import", "Add an agent host's own rules to the policy", integration.Host.Import)
}
