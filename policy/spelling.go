package policy

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"
)

// misspelt catches spellings from other tools, which would otherwise load as a rule that matches nothing.
func misspelt(text string) *fault {
	switch {
	case text == "":
		return &fault{"the pattern is empty", "write one, or remove the entry"}
	case strings.ContainsAny(text, "\x00\n\r"):
		return &fault{"the pattern holds a line break or a NUL", "give each path a line of its own that starts with `- `"}
	case strings.HasPrefix(text, "!"):
		return &fault{"patterns cannot be negated", "use `except` or `allowRead`"}
	case strings.IndexAny(text, "‘’“”") == 0:
		return &fault{"the pattern is in curly quotes", "retype them as straight ones"}
	case strings.HasPrefix(text, "-") && strings.IndexAny(text[1:], "~/.*") == 0:
		return &fault{"the dash is read as part of the path", "put a space after it"}
	case strings.HasPrefix(text, "%") && strings.Count(text, "%") > 1:
		return &fault{"%NAME% is not expanded", "write $NAME"}
	case strings.HasPrefix(text, "～"), strings.HasPrefix(text, "~") && len(text) > 1 && !strings.ContainsAny(text[1:2], `/\$*`):
		return &fault{"only ~/ stands for a home directory", "write the full path"}
	}
	return foreignPath(text)
}

// mistyped catches slips in an unquoted fence, which would otherwise load as one that matches nothing.
// alone says that it is a key's whole value, not an entry of a list.
func mistyped(r *Rule, alone bool) *fault {
	const quote = "; if it is meant, put it in single quotes"
	text, has := r.Text, func(part string) bool { return strings.Contains(r.Text, part) }
	at := strings.IndexFunc(text, func(r rune) bool { return r != ' ' && unicode.In(r, unicode.Zs, unicode.Cf) })
	var f *fault
	switch {
	case at >= 0:
		f = &fault{fmt.Sprintf("it holds the invisible character %U, as pasted text can", []rune(text[at:])[0]), "retype the line" + quote}
	case alone && strings.HasPrefix(text, "-"):
		f = &fault{"the dash is read as part of the path", "put a space after it" + quote}
	case alone && has(", "), slices.ContainsFunc([]string{"，", " .", " ~/", " /", ", *", " *."}, has):
		f = &fault{"this reads as one path, but looks like several", "give each path a line of its own that starts with `- `, all indented alike" + quote}
	default:
		return nil
	}
	if _, err := os.Lstat(r.Path()); err == nil && r.anchor == atRoot {
		return nil
	}
	return f
}
