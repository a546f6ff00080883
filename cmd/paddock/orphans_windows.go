package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	enforcewindows "github.com/paddock-sandbox/paddock/enforce_windows"
	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/disk"
)

// revokeOrphans lists the orphans in dir, and removes them if the user agrees. With --json it never asks.
func (o *options) revokeOrphans(dir string, yes bool) error {
	dirs, err := policy.UserDirs()
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err == nil {
		dir, err = disk.RealPath(dir)
	}
	if err != nil {
		return err
	}
	backend := enforcewindows.New(dirs.State, notify)
	orphans, err := backend.Orphans(dir)
	if err != nil {
		return err
	}
	if o.json {
		if yes {
			err = backend.RemoveOrphans(orphans)
		}
		return errors.Join(err, printJSON(map[string]any{"orphans": append([]enforcewindows.Orphan{}, orphans...), "removed": yes && err == nil}))
	}
	if len(orphans) == 0 {
		say("No orphaned ACEs in %s.", dir)
		return nil
	}
	for _, orphan := range orphans {
		say("%s", orphan)
	}
	if !yes {
		fmt.Printf("Remove these %d ACEs? [y/N] ", len(orphans))
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return errors.New("nothing was removed; answer y, or pass --yes")
		}
	}
	if err := backend.RemoveOrphans(orphans); err != nil {
		return err
	}
	say("%d removed.", len(orphans))
	return nil
}
