package dsh

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/integration"
	"github.com/paddock-sandbox/paddock/internal/doctor"
)

// testedVersion is the DSH in testdata/host.
const testedVersion = "0.1.0-rc.8"

// hooks lists what the plugin relies on, by the package of DSH's whose code must name it.
func hooks() [][]string {
	shell := "dsh-bash-sandbox"
	if runtime.GOOS == "windows" {
		shell = "dsh-pwsh-sandbox"
	}
	return [][]string{
		{"dsh-tools", "tools/pre-execute", "tools/execute", "guard("},
		{shell, "sandbox.confine(", "run(spec", "start(spec", "runnerFailureRules"},
		{"dsh-subprocess-local", "spawn(spec", "spawnTerminal("},
		{"dsh-fs-local", "readText(", "streamText(", "readBytes(", "listDir(", "writeText(", "editText(", "withLock(", "tempDirName", "removeStagingDir"},
		{"dsh-tool-fs-search", "subprocess.spawn("},
		{"dsh-sandbox-policy", "resolve(request"},
		{"dsh-user-approval", "request(", "effectivePolicy("},
		{"dsh-system-prompt", "system-prompt/assemble"},
		{"dsh-launch-environment", "launchEnvironment", "project-env"},
	}
}

type findings []doctor.Finding

func (f *findings) add(status doctor.Status, format string, args ...any) {
	*f = append(*f, doctor.Finding{Subject: "dsh", Status: status, Text: fmt.Sprintf(format, args...)})
}

// Check reads each profile's wiring, and the code of the DSH that last ran.
func (Host) Check(s integration.Setup) []doctor.Finding {
	h := homeOf(s)
	if !exists(h.path("profiles")) {
		return nil
	}
	var f findings
	patches, err := h.patchFiles()
	var profiles []profile
	if err == nil {
		profiles, err = h.profiles("")
	}
	if err != nil {
		f.add(doctor.Failed, "%v", err)
		return f
	}
	for i, p := range profiles {
		switch own := patches[i+1]; {
		case own.wired():
			f.profile(s, p, own, patches[0])
		case patches[0].wired():
			f.profile(s, p, patches[0])
		case exists(filepath.Dir(own.Path)):
			f.add(doctor.Warning, "the profile %s is not under the policy; run `paddock install dsh --profile %s`", p.name, p.name)
		}
	}
	if slices.ContainsFunc(patches, (*patchFile).wired) {
		f.plugin(h)
		f.version(h)
	}
	return f
}

// profile checks the plugin's row, as the wired file and those after it leave it.
func (f *findings) profile(s integration.Setup, p profile, patches ...*patchFile) {
	var wired profile
	for _, patch := range patches {
		entries, _ := parsePatch(patch.After) // reading the profile has reported any fault
		_ = wired.apply(entries)
	}
	var config struct{ Binary, Policy string }
	r := wired.row(pluginRow)
	if r == nil || r.config.Decode(&config) != nil || r.disabled != "" && r.disabled != "false" {
		f.add(doctor.Failed, "in the profile %s, a patch has removed or disabled the row %q; take that out, and run `paddock install dsh`", p.name, pluginRow)
		return
	}
	if _, err := exec.LookPath(config.Binary); err != nil {
		f.add(doctor.Failed, "the profile %s denies every call, since it cannot run %s; run `paddock install dsh`", p.name, config.Binary)
		return
	}
	f.add(doctor.OK, "the profile %s is under the policy", p.name)
	if config.Binary != s.Binary {
		f.add(doctor.Warning, "the profile %s runs another paddock, %s", p.name, config.Binary)
	}
	if config.Policy != s.Policy {
		f.add(doctor.Warning, "the profile %s uses another policy, %s", p.name, cmp.Or(config.Policy, "the default one"))
	}
	for _, r := range p.rows {
		if r.replaced() != "" && !r.off() {
			f.add(doctor.Warning, "the profile %s also loads %s; `paddock install dsh` imports its rules and switches it off", p.name, r.id)
		}
	}
}

func (f *findings) plugin(h home) {
	files, err := h.pluginFiles()
	if err != nil {
		f.add(doctor.Failed, "%v", err)
	} else if slices.ContainsFunc(files, func(file integration.File) bool { return !bytes.Equal(file.Before, file.After) }) {
		f.add(doctor.Failed, "the plugin in %s is missing or not this paddock's; run `paddock install dsh`", h.module(pluginName))
	}
}

func (f *findings) version(h home) {
	m, err := readManifest(h.module("@deepseek-ai/dsh"))
	if err != nil || m.Version == "" {
		f.add(doctor.Warning, "cannot tell DSH's version until it has been started")
		return
	}
	var missing []string
	for _, hook := range hooks() {
		code, _ := os.ReadFile(filepath.Join(h.module("@deepseek-ai/"+hook[0]), "lib", "index.js")) // a missing package has no hooks
		for _, name := range hook[1:] {
			if !bytes.Contains(code, []byte(name)) {
				name, _, _ = strings.Cut(name, "(")
				missing = append(missing, name+" in "+hook[0])
			}
		}
	}
	switch {
	case missing != nil:
		f.add(doctor.Failed, "DSH %s lacks hooks that paddock needs (%s); use DSH %s", m.Version, strings.Join(missing, ", "), testedVersion)
	case m.Version != testedVersion:
		f.add(doctor.Warning, "DSH %s has the hooks that paddock needs, but only %s is tested", m.Version, testedVersion)
	default:
		f.add(doctor.OK, "DSH %s has the hooks that paddock needs", m.Version)
	}
}
