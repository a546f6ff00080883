package main

import (
	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/internal/audit"
	"github.com/paddock-sandbox/paddock/policy"
)

// newReconciler returns the reconciler of this account, with the named backend.
func newReconciler(name string) (enforce.Reconciler, error) {
	dirs, err := policy.UserDirs()
	if err != nil {
		return enforce.Reconciler{}, err
	}
	backend, err := newBackend(name, dirs.State)
	return enforce.Reconciler{State: dirs.State, Backend: backend, Record: func(c enforce.Changes) { record(audit.Changed(c)...) }}, err
}
