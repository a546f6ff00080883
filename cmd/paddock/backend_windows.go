package main

import (
	"errors"
	"os"

	"github.com/paddock-sandbox/paddock/enforce"
)

var backends []string

func newBackend(string, string) (enforce.Backend, error) {
	return nil, errors.New("this paddock has no backend for Windows")
}

func forwardSignals() <-chan os.Signal { return nil }

func bwrapArgs(*enforce.Plan) ([]string, error) { return nil, errors.New("bwrap is for Linux only") }

func gaps() []string { return nil }
