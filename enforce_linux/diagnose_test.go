//go:build linux

package enforcelinux

import (
	"os"
	"strings"
	"testing"
)

func TestEachCauseOnTheHostHasItsFix(t *testing.T) {
	for _, c := range []struct{ file, content, fix string }{
		{"/proc/sys/user/max_user_namespaces", "0", "sysctl -w user.max_user_namespaces="},
		{"/proc/sys/kernel/unprivileged_userns_clone", "0", "sysctl -w kernel.unprivileged_userns_clone=1"},
		{"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", "apparmor_parser -r /etc/apparmor.d/paddock"},
		{"/.dockerenv", "", "--security-opt seccomp=unconfined"},
		{"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "0", "Linux 5.12"},
	} {
		fixes := fixesFor(false, func(path string) (string, bool) {
			if path == c.file {
				return c.content, true
			}
			return "", false
		})
		if len(fixes) != 1 || !strings.Contains(fixes[0], c.fix) {
			t.Errorf("%s = %q: want the one fix %q, got %q", c.file, c.content, c.fix, fixes)
		}
	}
}

func TestTheAppArmorFixUsesThePackagesProfileOnlyForItsProgram(t *testing.T) {
	deb, err := os.ReadFile("../packaging/deb/nfpm.yaml")
	if err != nil {
		t.Fatal(err)
	}
	installed := func(path string) (string, bool) { return "", strings.Contains(string(deb), "dst: "+path+"}") }
	for program, want := range map[string]string{"/usr/bin/paddock": "dpkg-reconfigure", "/opt/paddock": `profile paddock-local "/opt/paddock"`} {
		if fix := appArmorFix(program, installed); !strings.Contains(fix, want) {
			t.Errorf("%s: want %q in %q", program, want, fix)
		}
	}
}
