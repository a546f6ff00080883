package enforce

import (
	"context"
	"errors"
	"os"
	"time"
)

// Backend is an operating system's way to enforce plans. One whose grants outlast its sandboxes is also an [Editor].
type Backend interface {
	// Settle returns once each running sandbox has no more than its policy gives it now.
	Settle() error
	// Sandboxes lists the running sandboxes.
	Sandboxes() ([]Sandbox, error)
	// StopAll ends the running sandboxes.
	StopAll() error

	// Run runs a command confined and returns its exit status, which is 128+n for
	// signal n. It calls provision, maybe more than once, for the plan; that lets it
	// prepare the sandbox meanwhile. It closes the plans. If it returns an error
	// other than [ErrStopped], the command has not run.
	Run(ctx context.Context, cmd Command, provision func() (*Plan, error)) (int, error)
}

// Errors of [Backend.Run].
var (
	ErrNotFound      = errors.New("command not found")
	ErrNotExecutable = errors.New("cannot be run")
	ErrStopped       = errors.New("the sandbox was stopped")
)

// Command is a program to run confined.
type Command struct {
	Args []string
	Dir  string   // empty for the workspace
	Env  []string // as it is outside; the plan filters it

	Stdin, Stdout, Stderr *os.File // nil for the null device
	// Signals are passed on to the command.
	Signals <-chan os.Signal
	// Notify gets each thing that the user should be told. It may be nil.
	Notify func(message string)
}

// Sandbox describes a running command.
type Sandbox struct {
	PID       int       `json:"pid"` // of the paddock process that supervises it
	Workspace string    `json:"workspace"`
	Policy    string    `json:"policy"`
	Backend   string    `json:"backend"`
	Program   string    `json:"program"`
	Started   time.Time `json:"started"`
}
