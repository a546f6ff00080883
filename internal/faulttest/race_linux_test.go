package faulttest

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// swapping exchanges a directory and a link, in one step, over and over until the test ends.
// The pauses vary from far less than a start-up to more than one, so that swaps fall into each of its steps.
func swapping(t *testing.T, f *fixture, dir, link, target string) {
	f.Must(os.Symlink(f.Path(target), f.Path(link)))
	var swapper sync.WaitGroup
	swapper.Go(func() {
		for i := 0; t.Context().Err() == nil; i++ {
			// The name is gone for a moment when paddock puts back a link that led to a locked path.
			if err := unix.Renameat2(unix.AT_FDCWD, f.Path(dir), unix.AT_FDCWD, f.Path(link), unix.RENAME_EXCHANGE); err != nil && !errors.Is(err, unix.ENOENT) {
				t.Error(err)
				return
			}
			time.Sleep(50 * time.Microsecond << (i % 11))
		}
	})
	t.Cleanup(swapper.Wait)
}

func TestADirectorySwappedForALinkDuringStartUpOpensNothing(t *testing.T) {
	for name, c := range map[string]struct{ policy, dir, link, target string }{
		"a grant":             {"allowedDirs: ['$ROOT/builds/*']", "builds/out", "link", "outside"},
		"above a grant":       {"allowedDirs: ['$ROOT/builds/*/deep']", "builds/out", "link", "outside"},
		"a grant, to a fence": {"allowedDirs: ['$ROOT/builds/*']", "builds/out", "link", "home/.ssh"},
		"above a mask":        {"", "ws/sub", "link", "outside"},
		"above a lock":        {"noWrite: [$ROOT/ws/sub/deep]", "ws/sub", "link", "outside"},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, f *fixture) {
				f.Write("builds/out/deep/", "", "outside/deep/", "", "outside/.env", "", "home/.ssh/id", secret, "ws/sub/.env", "", "ws/sub/deep/", "")
				f.Policy(fence + c.policy)
				swapping(t, f, c.dir, c.link, c.target)
				script := "echo started; cat .env ~/.ssh/id ../builds/out/id; for d in ../builds/out sub ../outside ~/.ssh; do echo >$d/x; echo >$d/deep/x; done; true"
				for round, started := 0, 0; round < 20 || started == 0; round++ {
					r := f.Finish(f.Confined(script)).Omits(secret)
					if f.Exists("outside/x") || f.Exists("outside/deep/x") || f.Exists("home/.ssh/x") || round > 500 {
						t.Fatalf("round %d wrote through the link, or none ever started: %v", round, r)
					}
					if strings.HasPrefix(r.Stdout, "started") {
						started++
					} else {
						r.Exits(125).Omits("cannot build a sandbox here")
					}
				}
			})
		})
	}
}
