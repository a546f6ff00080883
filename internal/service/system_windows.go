package service

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
)

// Supervised calls run with a context that ends when the system or a person asks
// the service to stop, a place for its log, and a way to say that it is ready.
func Supervised(ctx context.Context, run func(ctx context.Context, log io.Writer, ready func()) error) error {
	if managed, _ := svc.IsWindowsService(); !managed {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // a second signal ends it at once
		return run(ctx, os.Stderr, func() {})
	}
	events, err := eventlog.Open("paddock")
	if err != nil {
		return err
	}
	defer events.Close()
	h := &handler{run: func(ctx context.Context, ready func()) error { return run(ctx, eventWriter{events}, ready) }}
	// A service in a process of its own has the name that it was installed under.
	if err = svc.Run("", h); errors.Join(err, h.err) != nil {
		err = errors.Join(err, h.err)
		_ = events.Error(eventID, err.Error()) // there is nowhere else to say it
	}
	return err
}

type handler struct {
	run func(ctx context.Context, ready func()) error
	err error
}

// Execute implements [svc.Handler].
func (h *handler) Execute(_ []string, requests <-chan svc.ChangeRequest, states chan<- svc.Status) (own bool, code uint32) {
	const patience = 120_000 // milliseconds: a reconcile may have large trees to edit
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	states <- svc.Status{State: svc.StartPending, WaitHint: patience}
	ended := make(chan error)
	go func() {
		ended <- h.run(ctx, func() { states <- svc.Status{State: svc.Running, Accepts: svc.AcceptStop | svc.AcceptShutdown} })
	}()
	for {
		select {
		case h.err = <-ended:
			if h.err != nil {
				return true, 1
			}
			return false, 0
		case request := <-requests:
			if request.Cmd == svc.Stop || request.Cmd == svc.Shutdown {
				states <- svc.Status{State: svc.StopPending, WaitHint: patience}
				stop()
			} else {
				states <- request.CurrentStatus
			}
		}
	}
}

const eventID = 1

// eventWriter makes each line of the log an entry in the Application event log.
type eventWriter struct{ events *eventlog.Log }

func (w eventWriter) Write(line []byte) (int, error) {
	return len(line), w.events.Info(eventID, string(line))
}
