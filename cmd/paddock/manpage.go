//go:build manpage

package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Only the build that `make dist` runs has this file. In it, `paddock manpage` prints paddock(1).
func init() {
	if len(os.Args) == 2 && os.Args[1] == "manpage" {
		printManPage(newRoot())
		os.Exit(0)
	}
}

func printManPage(root *cobra.Command) {
	fmt.Printf(".TH PADDOCK 1 \"\" \"paddock %s\" \"User Commands\"\n", version)
	fmt.Printf(".SH NAME\npaddock \\- %s\n", roff(strings.ToLower(root.Short[:1])+root.Short[1:]))
	fmt.Print(".SH SYNOPSIS\n.B paddock\n.I command\n.RI [ flags ]\n.SH OPTIONS\n")
	root.InitDefaultHelpFlag()
	root.InitDefaultVersionFlag()
	root.InitDefaultCompletionCmd()
	printFlags(root)
	fmt.Println(".SH COMMANDS")
	printCommands(root)
	fmt.Print(`.SH ENVIRONMENT
.TP
.B PADDOCK_POLICY
The policy file, unless \-\-policy names one.
.TP
.B PADDOCK_STATE_DIR
The state folder.
.SH FILES
.TP
.I \(ti/.config/paddock/policy.yaml
The default policy file, under $XDG_CONFIG_HOME if that is set.
.TP
.I \(ti/.local/state/paddock
The ledger, the audit log and the scratch space, under $XDG_STATE_HOME if that is set.
.SH SEE ALSO
The manual in
.IR /usr/share/doc/paddock ,
and
.BR bwrap (1).
`)
}

func printCommands(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Hidden {
			continue
		}
		fmt.Printf(".SS %s\n%s.\n", roff(parent.CommandPath()+" "+cmd.Use), roff(cmd.Short))
		if cmd.Name() == "completion" { // its own help is a page for each shell
			continue
		}
		for paragraph := range strings.SplitSeq(cmd.Long, "\n\n") {
			if paragraph != "" {
				fmt.Printf(".PP\n%s\n", roff(paragraph))
			}
		}
		if cmd.Example != "" {
			fmt.Printf(".PP\n.nf\n%s\n.fi\n", roff(cmd.Example))
		}
		printFlags(cmd)
		printCommands(cmd)
	}
}

func printFlags(cmd *cobra.Command) {
	cmd.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		name := "--" + f.Name
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		value, usage := pflag.UnquoteUsage(f)
		if value != "" && f.DefValue != "" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Printf(".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(name), value, roff(usage))
	})
}

// roff makes text print as it is, so that it can be pasted into a shell.
func roff(text string) string {
	escaped := strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "~", `\(ti`, "\n.", "\n\\&.").Replace("\n" + text)
	return escaped[1:]
}
