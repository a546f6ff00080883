package policy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// misspelt catches spellings from other tools, which would otherwise load as a rule that matches nothing.
func misspelt(text, expanded string) *fault {
	switch {
	case text == "":
		return &fault{"the pattern is empty", "write one, or remove the entry"}
	case strings.ContainsAny(text, "\x00\n\r"):
		return &fault{"the pattern holds a line break or a NUL", "give each path a line of its own that starts with `- `"}
	case exists(expanded):
		return nil
	case strings.ContainsFunc(text, invisible) && !strings.ContainsAny(text[:1], "/~$"):
		at := strings.IndexFunc(text, invisible)
		return &fault{fmt.Sprintf("it holds the invisible character %U, as pasted text can", []rune(text[at:])[0]), "retype the line; write ? if a name really has one"}
	case looksLikeSeveral(text):
		return &fault{"this reads as one path, but looks like several", "give each path a line of its own that starts with `- `, all indented alike; write ? for a space or comma that a name really has"}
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

func exists(path string) bool {
	if !filepath.IsAbs(path) || !strings.ContainsAny(path, " ,，") {
		return false
	}
	_, err := os.Lstat(path)
	return err == nil
}

func invisible(r rune) bool { return r != ' ' && unicode.In(r, unicode.Zs, unicode.Cf) }

// looksLikeSeveral reports whether another path seems to start inside text, as when a dash or the brackets are missing.
func looksLikeSeveral(text string) bool {
	if !strings.ContainsAny(text, " ，") {
		return false
	}
	return strings.Contains(text, "，") || slices.ContainsFunc([]string{" .", " ~/", " /", ", *", " *."}, func(start string) bool { return strings.Contains(text, start) })
}
