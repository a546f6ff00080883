package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (r *reader) redirect(redirect *syntax.Redirect) {
	if redirect.N != nil && !isNumber(redirect.N.Value) {
		r.clobber(literal(strings.Trim(redirect.N.Value, "{}")))
	}
	var input *word
	switch redirect.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		input = new(r.document(redirect))
	case syntax.WordHdoc:
		input = new(r.scalar(redirect.Word))
	default:
		for _, target := range r.fields([]*syntax.Word{redirect.Word}) {
			switch {
			case (redirect.Op == syntax.DplIn || redirect.Op == syntax.DplOut) && isNumber(strings.TrimSuffix(target.text, "-")):
			case strings.HasPrefix(target.text, "/dev/tcp/") || strings.HasPrefix(target.text, "/dev/udp/"):
				r.doubt("a redirection opens a network connection")
			case redirect.Op == syntax.RdrIn || redirect.Op == syntax.DplIn:
				r.file(target, Read, nil)
			default:
				if redirect.Op == syntax.DplOut && strings.ContainsAny(target.text, "$`") {
					r.doubt("bash expands the target of >& twice")
				}
				r.file(target, Redirect, nil)
				if target.glob != "" { // a wildcard that matches nothing is a new file's name
					r.file(unknown(), Redirect, nil)
				}
			}
		}
	}
	if redirect.N == nil && redirect.Op.String()[0] == '<' || redirect.N != nil && strings.Trim(redirect.N.Value, "0") == "" {
		r.stdin = input
	}
}

// document expands a here-document.
func (r *reader) document(redirect *syntax.Redirect) word {
	if redirect.Hdoc == nil {
		return literal("")
	}
	e := expansion{reader: r, builder: new(builder), single: true}
	end := r.scalar(redirect.Word).text
	quoted := redirect.Word.Lit() != end
	if quoted {
		e.inQuotes(redirect.Hdoc.Parts, "")
	} else {
		e.inQuotes(redirect.Hdoc.Parts, "$`\\")
	}
	// Bash finds the end before it expands anything, and also at "END)".
	from, to := min(int(redirect.Hdoc.Pos().Offset()), len(r.source)), min(int(redirect.Hdoc.End().Offset()), len(r.source))
	body := r.source[from:max(from, to)]
	body = body[:strings.LastIndexByte(body, '\n')+1]
	if !quoted {
		body = strings.ReplaceAll(body, "\\\n", "")
	}
	for line := range strings.Lines(body) {
		if redirect.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		if rest, ok := strings.CutPrefix(line, end); ok && (rest == "\n" || r.depth > 1 && strings.Contains(rest, ")")) {
			r.doubt("a here-document may end early")
		}
	}
	if slices.ContainsFunc(redirect.Word.Parts, func(part syntax.WordPart) bool {
		quotes, ok := part.(*syntax.SglQuoted)
		return ok && quotes.Dollar
	}) || strings.ContainsAny(end, "\\\n"+hole) {
		r.doubt("a here-document has an unusual delimiter")
	}
	r.watch(e.text.String())
	return e.word()
}
