package main

import (
	"context"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/internal/service"
)

func serveCommand(o *options) *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service: apply the policy as it changes, hold the approval queue, serve the page",
		Long: "Keep every workspace in step with the policy, hold the asks that have no terminal, and serve the page.\n" +
			"`paddock ui` prints the page's link. The log is JSON lines on standard error.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return service.Supervised(cmd.Context(), func(ctx context.Context, out io.Writer, ready func()) error {
				reconciler, err := newReconciler("auto")
				if err != nil {
					return err
				}
				log := slog.New(slog.NewJSONHandler(out, nil))
				defer func(plain func(string)) { notify = plain }(notify) // for the error that ends it
				notify = func(message string) { log.Warn(message) }
				return service.Run(ctx, service.Config{Policy: o.policy, Listen: listen, Reconciler: reconciler, Log: log, Ready: ready})
			})
		},
	}
	cmd.Flags().StringVar(&listen, "listen", service.DefaultListen, "the page's `address`; port 0 takes a free one")
	return cmd
}
