package faulttest

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

// smallDisk is a mount namespace in which the home directory, and so the policy, the state and the hosts' settings, is on a tiny tmpfs.
type smallDisk struct {
	*fixture
	holder int
}

func newSmallDisk(f *fixture) smallDisk {
	sandboxtest.Need(f.T, "nsenter")
	w := start(f, f.Command(sandboxtest.Need(f.T, "unshare"), "-rm", "sh", "-ec",
		"cp -a ~ ../seed; mount -t tmpfs -o size=1m,nr_inodes=200 small ~; cp -a ../seed/. ~; "+wait))
	return smallDisk{f, w.Process.Pid}
}

func (d smallDisk) enter(cmd *exec.Cmd) *exec.Cmd {
	return d.Command("nsenter", append([]string{"-U", "-m", "--preserve-credentials", "-t", strconv.Itoa(d.holder), "env", "-C", cmd.Dir}, cmd.Args...)...)
}

func (d smallDisk) sh(script string) sandboxtest.Result {
	d.T.Helper()
	return d.Finish(d.enter(d.Command("/bin/sh", "-ec", script)))
}

const (
	noSpace = "no space left on device"
	free    = "rm -rf ~/filler"
)

// fillers leave room for n pages, or for n files.
var fillers = map[string]func(n int) string{
	"pages": func(n int) string {
		return fmt.Sprintf("cat /dev/zero >~/filler 2>/dev/null || truncate -s -%d ~/filler", n*os.Getpagesize())
	},
	"files": func(n int) string {
		return fmt.Sprintf("mkdir ~/filler; cd ~/filler; touch $(seq 200) 2>/dev/null || rm -f $(seq %d)", n)
	},
}

// untilItFits starts from the same home with more and more room, so that each write in turn is the one that fails.
func (d smallDisk) untilItFits(try func() (fits bool)) {
	d.T.Helper()
	for unit, fill := range fillers {
		for room := 0; ; room++ {
			d.sh("find ~ -mindepth 1 -delete; cp -a ../seed/. ~; " + fill(room)).Succeeds()
			if fits := try(); fits && room == 0 || room > 100 {
				d.T.Fatalf("with room for %d %s, whether it fits is %v", room, unit, fits)
			} else if fits {
				break
			}
		}
	}
}

func TestOnAFullDiskACommandIsConfinedOrNotRun(t *testing.T) {
	each(t, func(_ *testing.T, f *fixture) {
		d := newSmallDisk(f)
		d.untilItFits(func() bool {
			started := confinedOrRefused(f, f.Finish(d.enter(f.Confined(overstep))), noSpace)
			d.sh(free+"; paddock apply; paddock status").Succeeds().Says("/trusted", "No running").Omits("corrupt").Omits("Pending")
			return started
		})
	})
}

func TestOnAFullDiskThePolicyIsTheOldOneOrTheNew(t *testing.T) {
	t.Parallel()
	f := sandboxtest.New(t)
	f.Policy(fence + strings.Repeat("# padding\n", 1000))
	d, before := newSmallDisk(f), f.Read(sandboxtest.PolicyFile)
	const show = free + "; cd ~/.config/paddock; cat $(ls -A)"
	after := d.sh("paddock trust ../trusted >/dev/null; " + show).Succeeds().Stdout
	d.untilItFits(func() bool {
		r := d.sh("paddock trust ../trusted")
		if r.Status != 0 {
			r.Says(noSpace)
		}
		d.sh(show).Prints(map[bool]string{false: before, true: after}[strings.Contains(r.Stdout, "is trusted")])
		return r.Status == 0
	})
}

func TestOnAFullDiskInitLeavesNoPartOfAPolicy(t *testing.T) {
	t.Parallel()
	d := newSmallDisk(sandboxtest.New(t))
	d.untilItFits(func() bool {
		r := d.sh("paddock init")
		if r.Status != 0 {
			r.Says(noSpace)
			d.sh(free + "; paddock init").Succeeds()
		}
		return r.Status == 0
	})
}

func TestOnAFullDiskAHostsSettingsAreKept(t *testing.T) {
	eachHost(t, func(f *fixture, host string) {
		d := newSmallDisk(f)
		before := d.sh(listSettings).Succeeds().Stdout
		d.untilItFits(func() bool {
			r := d.sh("paddock install " + host)
			if d.sh(free); r.Status != 0 {
				r.Says(noSpace)
				d.sh(listSettings).Prints(before)
			}
			return r.Status == 0
		})
	})
}

func TestAGrantIsTakenBackFromARunningCommandWhateverTheStateFolderRefuses(t *testing.T) {
	each(t, func(_ *testing.T, f *fixture) {
		f.Env = append(f.Env, "PADDOCK_POLICY="+f.Path("outside/policy.yaml"))
		d := newSmallDisk(f)
		for fault, cause := range map[string]string{fillers["pages"](0): noSpace, fillers["files"](0): noSpace, "mount -o remount,bind,ro ~": "read-only file system"} {
			d.sh("mount -o remount,bind,rw ~; " + free).Succeeds()
			f.Write("outside/policy.yaml", trusted)
			w := start(f, d.enter(f.Confined(wait+"touch ../trusted/late")))
			if d.sh(fault).Status != 0 { // a mount with a file open for writing cannot become read-only
				d.sh("mount --bind -o ro ~ ~").Succeeds()
			}
			f.Write("outside/policy.yaml", fence)
			if r := d.sh("paddock apply"); r.Status != 0 { // a sandbox that is stopped makes room
				r.Says(cause)
			}
			if said := w.finish(); f.Exists("trusted/late") {
				t.Fatalf("after %q the grant still stood: %s", fault, said)
			}
		}
	})
}

func TestWithAReadOnlyStateFolderNoCommandRuns(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		d := newSmallDisk(f)
		d.sh("paddock run true; mount --bind -o ro ~/.local/state ~/.local/state").Succeeds()
		if confinedOrRefused(f, f.Finish(d.enter(f.Confined(overstep))), "PADDOCK_STATE_DIR") {
			t.Error("a command ran that apply could not have reached")
		}
		d.sh(`echo '{"tool":"read","args":{"file_path":".env"}}' | paddock check`).Says(`"deny"`, "fenced", "cannot write the audit log")
		d.sh("paddock status; paddock plan --detailed-exitcode; paddock log").Succeeds().Says("/trusted")
		d.sh("paddock untrust ../trusted").Fails("read-only file system")
	})
}
