package main

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-sandbox/paddock/enforce"
	"github.com/paddock-sandbox/paddock/integration"
	"github.com/paddock-sandbox/paddock/internal/audit"
	"github.com/paddock-sandbox/paddock/internal/doctor"
	"github.com/paddock-sandbox/paddock/internal/service/control"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

// reference returns the rows of the table in a section of docs/commands.md, as their first two cells without backticks.
func reference(t *testing.T, heading string) map[string]string {
	text, err := os.ReadFile("../../docs/commands.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(strings.ReplaceAll(string(text), "`", ""), "# "+heading)
	section, _, _ = strings.Cut(section, "\n## ")
	rows := map[string]string{}
	for _, row := range regexp.MustCompile(`(?m)^\|(.*?)\|(.*?)\|`).FindAllStringSubmatch(section, -1)[2:] {
		rows[strings.TrimSpace(row[1])] += row[2]
	}
	return rows
}

func TestTheReferenceHasEveryCommandAndFlagAndNoOther(t *testing.T) {
	documented := map[string][]string{}
	for use, flags := range reference(t, "Commands") {
		documented["paddock "+strings.TrimRight(use, "- ABCDEFGHIJKLMNOPQRSTUVWXYZ")] = slices.Sorted(strings.FieldsSeq(flags))
	}
	var visit func(*cobra.Command)
	visit = func(parent *cobra.Command) {
		for _, cmd := range slices.DeleteFunc(slices.Clone(parent.Commands()), func(c *cobra.Command) bool { return c.Hidden }) {
			var flags []string
			cmd.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
				if !f.Hidden {
					flags = append(flags, "--"+f.Name)
				}
			})
			if got, ok := documented[cmd.CommandPath()]; !ok || !slices.Equal(got, flags) {
				t.Errorf("docs/commands.md needs a row for %s with the flags %q", cmd.CommandPath(), flags)
			}
			if delete(documented, cmd.CommandPath()); cmd.Name() != "completion" {
				visit(cmd)
			}
		}
	}
	root := newRoot()
	root.InitDefaultCompletionCmd()
	if visit(root); len(documented) > 0 {
		t.Errorf("docs/commands.md has commands that do not exist: %q", documented)
	}
}

func TestTheReferenceHasTheExitCodesAndTheFieldsOfEachShape(t *testing.T) {
	for _, status := range []int{statusFailed, statusRefused, statusNotFound} {
		if !strings.Contains(reference(t, "Exit codes")[""], strconv.Itoa(status)) {
			t.Errorf("docs/commands.md lacks the exit code %d", status)
		}
	}
	shapes := reference(t, "JSON")
	for row, values := range map[string][]any{
		"plan, apply, trust, untrust, revoke --all": {enforce.Changes{}},
		"import, install, uninstall":                {integration.Report{}, integration.Edit{}},

		"status": {enforce.Status{}, enforce.Sandbox{}}, "ENTRY": {enforce.Entry{}}, "doctor": {doctor.Finding{}},
		"explain": {gate.Explanation{}, gate.Closure{}}, "log": {audit.Entry{}}, "PART": {gate.Finding{}},
		"approvals": {control.Pending{}}, "approvals ask": {control.Outcome{}},
	} {
		names := regexp.MustCompile(`\w+\??`).FindAllString(shapes[row], -1)
		for _, value := range values {
			for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
				name := strings.NewReplacer(",omitempty", "?", ",omitzero", "?").Replace(field.Tag.Get("json"))
				if name != "" && name != "-" && !slices.Contains(names, name) {
					t.Errorf("docs/commands.md lacks the field %s of %s", name, row)
				}
			}
		}
	}
}
