package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parameter follows $name and ${...}.
func (r *reader) parameter(p *syntax.ParamExp) word {
	if p.Param == nil {
		r.doubt("unfamiliar syntax")
		return unknown()
	}
	name := p.Param.Value
	w := r.get(name)
	w.splits = name == "@"
	if !p.Excl && !p.Length && p.Index == nil && p.Slice == nil && p.Repl == nil && p.Exp == nil {
		return w
	}
	r.mayAbandon()
	result := word{text: hole, splits: w.splits || p.Excl, number: p.Length || name == "PIPESTATUS" && p.Exp == nil && p.Repl == nil}
	if index, ok := p.Index.(*syntax.Word); ok && (index.Lit() == "@" || index.Lit() == "*") {
		result.splits = !p.Length
	} else if r.arithmetic(p.Index); p.Excl && p.Names == 0 {
		r.doubt("an indirect expansion")
	}
	if p.Slice != nil {
		r.arithmetic(p.Slice.Offset)
		r.arithmetic(p.Slice.Length)
	}
	var operands []*syntax.Word
	if p.Repl != nil {
		operands = append(operands, p.Repl.Orig, p.Repl.With)
	}
	if p.Exp != nil {
		operands = append(operands, p.Exp.Word)
	}
	for _, operand := range operands {
		r.maybe(func() {
			w := r.scalar(operand)
			// Quotes inside ${...} do not always quote.
			if strings.Contains(w.text, "$(") || strings.Contains(w.text, "`") || strings.Contains(w.text, "<(") || strings.Contains(w.text, ">(") {
				r.doubt("a substitution is quoted inside ${...}")
			}
			result.splits = result.splits || strings.Contains(w.shown, "$@")
		})
	}
	if p.Exp != nil {
		switch op := p.Exp.Op; {
		case op == syntax.AssignUnset || op == syntax.AssignUnsetOrNull:
			r.assign(name, unknown(), false)
		case op == syntax.OtherParamOps && p.Exp.Word != nil && p.Exp.Word.Lit() == "P":
			r.doubt("a value is expanded as a prompt")
		case op == syntax.DefaultUnsetOrNull && w.known() && w.text != "" && !p.Excl && p.Index == nil:
			return w
		}
	}
	return result
}

// output follows a command substitution. Its value is known for the few
// commands that only repeat their input.
func (r *reader) output(sub *syntax.CmdSubst) word {
	if sub.TempFile || sub.ReplyVar {
		r.doubt("a substitution runs in the shell itself")
	}
	if from, to := int(sub.Left.Offset()), int(sub.Right.Offset()); sub.Backquotes && (from > to || to > len(r.source) ||
		strings.ContainsAny(r.source[from:to], `\#`) || strings.Count(r.source[from:to], "`") != 1) {
		r.doubt("backquotes hold an escape or a comment; use $(...)")
	}
	before := len(r.script.Commands)
	r.subshell(func() { r.list(sub.Stmts) })
	result := unknown()
	if len(sub.Stmts) != 1 || len(r.script.Commands) == before {
		return result
	}
	stmt, last := sub.Stmts[0], r.script.Commands[len(r.script.Commands)-1]
	if pipe, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe {
		stmt = pipe.Y
	}
	if call, ok := stmt.Cmd.(*syntax.CallExpr); !ok || len(call.Args) == 0 || call.Args[0].Lit() != last.Name || len(last.Risks) > 0 {
		return result
	}
	switch line := joined(last.words); {
	case line == "pwd" && len(stmt.Redirs) == 0:
		return r.get("PWD")
	case line == "cat" && len(stmt.Redirs) == 1 && stmt.Redirs[0].N == nil && stmt.Redirs[0].Op == syntax.Hdoc &&
		stmt.Redirs[0].Hdoc != nil && !slices.ContainsFunc(stmt.Redirs[0].Hdoc.Parts, isExpansion):
		return literal(strings.TrimRight(r.document(stmt.Redirs[0]).text, "\n"))
	case slices.Contains(counters[:], line), last.Name == "seq" && !slices.ContainsFunc(last.words[1:], func(w word) bool { return !numeric(w) }):
		result.number = true
	case last.Name == "mktemp" && (line == "mktemp" || line == "mktemp -d") && len(stmt.Redirs) == 0:
		result.text = "/" + hole
	}
	return result
}
