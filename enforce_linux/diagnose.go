//go:build linux

package enforcelinux

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/enforce_linux/pid1"
)

// noBackend is the error when no method could build a sandbox. It says how to mend the host.
func noBackend(refusals []error) error {
	causes := make([]string, len(refusals))
	for i, err := range refusals {
		causes[i] = err.Error()
	}
	fixes := fixesFor(errors.Is(errors.Join(refusals...), errNoBwrap), readSetting)
	return fmt.Errorf("cannot build a sandbox here, so the command was not run (%s). To fix it: %s", strings.Join(causes, "; "), strings.Join(fixes, "; or "))
}

// readSetting returns the content of a small system file, and whether it exists.
func readSetting(path string) (string, bool) {
	text, err := os.ReadFile(path)
	return strings.TrimSpace(string(text)), err == nil
}

// fixesFor returns what to do about each cause that the host's settings show.
func fixesFor(noBwrap bool, read func(path string) (string, bool)) (fixes []string) {
	is := func(path, value string) bool {
		text, _ := read(path)
		return text == value
	}
	if is("/proc/sys/user/max_user_namespaces", "0") {
		fixes = append(fixes, "enable user namespaces with `sudo sysctl -w user.max_user_namespaces=15000`")
	}
	if is("/proc/sys/kernel/unprivileged_userns_clone", "0") {
		fixes = append(fixes, "enable user namespaces with `sudo sysctl -w kernel.unprivileged_userns_clone=1`")
	}
	if is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1") {
		program, _ := os.Executable()
		fixes = append(fixes, "lift AppArmor's restriction on user namespaces for paddock: "+appArmorFix(program, read))
	}
	if slices.ContainsFunc([]string{"/.dockerenv", "/run/.containerenv", "/run/systemd/container", "/run/secrets/kubernetes.io/serviceaccount/namespace"}, func(path string) bool {
		_, exists := read(path)
		return exists
	}) {
		fixes = append(fixes, "let this container create namespaces and mount /proc: start it with "+
			"`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`")
	}
	if noBwrap {
		fixes = append(fixes, "install bubblewrap (`sudo apt install bubblewrap`) in a folder of PATH that no sandbox can write")
	}
	if fixes == nil {
		fixes = []string{"use Linux 5.12 or later with user namespaces allowed, outside any other sandbox"}
	}
	return fixes
}

// appArmorFix says how to load a profile for the program. One made by hand has a name of its own, or it would replace the package's.
func appArmorFix(program string, read func(path string) (string, bool)) string {
	if _, packaged := read("/usr/share/paddock/usr.bin.paddock"); packaged && program == "/usr/bin/paddock" {
		return "load the package's profile with `sudo dpkg-reconfigure paddock`"
	}
	return fmt.Sprintf("install its .deb and use /usr/bin/paddock, or save `abi <abi/4.0>, profile paddock-local %q flags=(unconfined) { userns, }` "+
		"as /etc/apparmor.d/paddock-local and run `sudo apparmor_parser -r /etc/apparmor.d/paddock-local`", program)
}

// Gaps says what this kernel cannot enforce in full.
func Gaps() (gaps []string) {
	abi := pid1.LandlockABI()
	if abi < pid1.LandlockSockets {
		gaps = append(gaps, fmt.Sprintf("this kernel has Landlock version %d, and closing every host Unix socket takes %d: "+
			"paddock hides /run and masks the sockets that it finds when a command starts", abi, pid1.LandlockSockets))
	}
	if abi < pid1.LandlockScopes {
		gaps = append(gaps, "abstract Unix sockets stay open unless the policy says `network: none`, and a command in a terminal can signal its own job")
	}
	return gaps
}
