package gate

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate/shell"
)

// part is a simple command with the rule that decides it.
type part struct {
	*shell.Command
	rule    *rule // nil if none matches
	neutral bool
}

func (c *call) shellEnv() shell.Env {
	return shell.Env{Dir: c.Cwd, Home: c.policy.Dirs.Home, Temp: func() string {
		s, err := c.scope(c.runMode(), nil)
		if err != nil {
			c.fail(err)
			return ""
		}
		return s.Scratch.Temp()
	}}
}

func (c *call) commandLine(dialect shell.Dialect, text string) (err error) {
	if c.Cwd, err = c.directory("workdir"); err != nil {
		return err
	}
	script, err := shell.Parse(dialect, text, c.shellEnv())
	if err == nil {
		c.script(script)
	}
	return err
}

// script judges every command and file of a command line.
func (c *call) script(script *shell.Script) {
	parts := make([]part, len(script.Commands))
	decided := make(map[*shell.Command]*rule, len(parts))
	for i, command := range script.Commands {
		parts[i] = c.command(command, decided[command.Parent])
		decided[command] = parts[i].rule
	}
	c.verdict.Subject = summary(c.verdict.Findings)
	onlyNeutral := !slices.ContainsFunc(parts, func(p part) bool { return !p.neutral })
	if onlyNeutral {
		c.add(c.byDefault(Finding{}))
	}
	for _, doubt := range script.Doubts {
		c.doubt(doubt)
	}

	opened := c.opened(script, parts)
	if opened != nil {
		c.verdict.Opening = opened.Opens
	}
	files := script.Files
	if c.Cwd != c.Workspace || len(c.policy.DeniedRoots) > 0 {
		files = append(files, shell.File{Path: c.Cwd, Use: shell.List})
	}
	for _, f := range files {
		var through *policy.CommandRule
		if r := decided[f.By]; r != nil && r.CommandRule == opened {
			through = opened
		}
		if err := c.commandFile(f, through); err != nil {
			c.fail(err)
			break
		}
	}

	// Only rules that say so, on every part, approve an escalation.
	approved := c.verdict.Deciding().Decision == policy.Allow && !onlyNeutral &&
		!slices.ContainsFunc(parts, func(p part) bool { return !p.neutral && (p.rule == nil || !p.rule.Escalate) })
	if !approved {
		c.askToEscalate()
	}
}

// command judges one simple command. above is the rule of the command that runs it.
func (c *call) command(command *shell.Command, above *rule) part {
	f := Finding{Subject: command.String(), Topic: Command}
	if runsPaddock(command) {
		f.Decision, f.Why = policy.Deny, "an agent may run only paddock explain, status and plan. Ask the user to change the policy"
		c.add(f)
		return part{Command: command}
	}
	rules := &c.bash
	if command.Dialect == shell.PowerShell {
		rules = &c.pwsh
	}
	r, possible := rules.match(command)
	harmless := len(command.Risks) == 0 && (command.Kind == shell.Wrapper || command.Kind == shell.Helper && c.policy.Commands.Baseline)
	// A rule such as `timeout 60 make` is about the command that it names.
	if r == nil && !harmless && above != nil && above.Action == policy.Allow && len(command.Risks) == 0 && above.compiled().Spells(command.Name) {
		r = above
	}
	p := part{Command: command, rule: r}
	switch {
	case r != nil:
		f.Decision, f.Rule, f.Line, f.Why = r.Action, r.String(), r.Line, r.explain()
	case command.Covered:
		p.neutral, f.Why = true, "no rule forbids it, so the command that runs it decides"
	case harmless && command.Kind == shell.Wrapper:
		p.neutral, f.Why = true, "it only runs other commands"
	case harmless:
		p.neutral, f.Why = true, "a harmless helper"
	default:
		if f = c.byDefault(f); len(command.Risks) > 0 {
			f.Why += fmt.Sprintf(" (%s may change what runs, so only a rule that spells it out can allow this)", Printable(command.Risks[0]))
		}
	}
	c.add(f)
	if possible != nil {
		f.Decision, f.Rule, f.Line = c.unknown(), possible.String(), possible.Line
		f.Why = fmt.Sprintf("an argument cannot be known, and %s could match it. Spell the arguments out", possible)
		c.add(f)
	}
	return p
}

func (c *call) byDefault(f Finding) Finding {
	f.Decision, f.Rule = c.policy.Commands.Default, "commands.default"
	f.Why = "no rule matches, and commands.default is " + string(f.Decision)
	if f.Decision == policy.Deny {
		f.Why += ". Use a command that the policy allows, or ask the user to add a rule"
	}
	return f
}

// unknown is the decision for what cannot be known.
func (c *call) unknown() policy.Action {
	commands := c.policy.Commands
	switch {
	case commands.Default.Stricter(policy.Delegate):
		return commands.Default
	case slices.ContainsFunc(commands.Rules, func(r policy.CommandRule) bool { return r.Action != policy.Allow }):
		return policy.Ask
	}
	return policy.Delegate
}

func (c *call) doubt(d shell.Doubt) {
	decision := c.unknown()
	if d.Remote && !c.policy.Commands.Default.Stricter(policy.Delegate) {
		decision = policy.Delegate
	}
	c.add(Finding{Decision: decision, Why: "paddock cannot tell what this runs: " + Printable(d.Why) + ". Write the commands out plainly"})
}

func runsPaddock(command *shell.Command) bool {
	own := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	return (command.Name == "paddock" || command.Name == own && strings.HasPrefix(own, "paddock")) &&
		!slices.Contains([]string{"explain", "status", "plan"}, command.Subcommand)
}

// summary lists the commands among the findings.
func summary(findings []Finding) string {
	const longest = 500
	var b strings.Builder
	last := ""
	for _, f := range findings {
		if f.Topic == Command && f.Subject != last && b.Len() <= longest {
			if b.Len() > 0 {
				b.WriteString("; ")
			}
			last = f.Subject
			b.WriteString(last)
		}
	}
	return Printable(clip(b.String(), longest))
}
