package service

import (
	"context"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
)

// Supervised calls run with a context that ends when the system or a person asks
// the service to stop, a place for its log, and a way to say that it is ready.
func Supervised(ctx context.Context, run func(ctx context.Context, log io.Writer, ready func()) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends it at once
	return run(ctx, os.Stderr, tellSystemd)
}

// tellSystemd follows sd_notify(3), so that units ordered after this one find their workspaces provisioned.
func tellSystemd() {
	if socket := os.Getenv("NOTIFY_SOCKET"); socket != "" {
		if conn, err := net.Dial("unixgram", socket); err == nil {
			_, _ = io.WriteString(conn, "READY=1") // systemd reports it if this never arrives
			conn.Close()
		}
	}
}
