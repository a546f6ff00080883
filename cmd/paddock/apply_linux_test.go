package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

func statusOf(f *sandboxtest.Fixture) (s enforce.Status) {
	f.Must(json.Unmarshal([]byte(f.Paddock("status", "--json").Succeeds().Stdout), &s))
	return s
}

func TestTheNextApplyHealsAKillAtAnyPoint(t *testing.T) {
	t.Parallel()
	f := sandboxtest.New(t)
	for i := range 200 {
		f.Write(fmt.Sprintf("dirs/%d/%d/", i%2, i), "")
	}
	f.Policy("allowedDirs: ['$ROOT/dirs/1/*']")
	began := time.Now()
	f.Paddock("apply").Succeeds()
	whole, random := time.Since(began), rand.New(rand.NewPCG(1, 1))
	for round := range 40 {
		set := fmt.Sprintf("/dirs/%d/", round%2)
		f.Policy("allowedDirs: ['$ROOT" + set + "*']")
		cmd := f.Command("paddock", "apply")
		f.Must(cmd.Start())
		time.Sleep(time.Duration(random.Int64N(int64(whole))))
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if s := statusOf(f); len(s.Grants)+len(s.Pending) < 100 {
			t.Fatalf("round %d lost entries: %+v", round, s)
		}

		f.Paddock("apply").Succeeds().Omits("corrupt")
		s := statusOf(f)
		if len(s.Grants) != 100 || len(s.Pending) != 0 || !strings.Contains(s.Grants[0].Path, set) || !strings.Contains(s.Grants[99].Path, set) {
			t.Fatalf("round %d did not converge: %+v", round, s)
		}
	}
	f.Outside("ls -A ~/.local/state/paddock").Omits(".tmp")
}

func TestSixteenAtOnceLoseNothing(t *testing.T) {
	t.Parallel()
	f := sandboxtest.New(t)
	var cmds []*exec.Cmd
	for i := range 16 {
		dir, workspace := fmt.Sprint("dir", i), fmt.Sprint("ws", i)
		f.Write(dir+"/", "", workspace+"/", "")
		cmds = append(cmds, f.Command("paddock", "trust", f.Path(dir), "--workspace", f.Path(workspace)), f.Command("paddock", "apply"), f.Confined("true"))
	}
	for _, cmd := range cmds {
		cmd.Stderr = new(strings.Builder)
		f.Must(cmd.Start())
	}
	for _, cmd := range cmds {
		if err := cmd.Wait(); err != nil {
			t.Errorf("%q: %v: %s", cmd.Args, err, cmd.Stderr)
		}
	}
	if s := statusOf(f); len(s.Grants) != 16*17 || len(s.Pending) != 0 {
		t.Errorf("want each directory for each workspace, got %d and %d pending", len(s.Grants), len(s.Pending))
	}
	f.Paddock("plan", "--detailed-exitcode").Succeeds()
}
