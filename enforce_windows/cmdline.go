package enforcewindows

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
)

// maxCommandLine is CreateProcess's limit in UTF-16 units, without the final NUL.
const maxCommandLine = 32766

// commandLine returns the executable to start and the one string from which it will recover args.
// program is a full path. shell is the system's cmd.exe, which runs batch files.
func commandLine(program string, args []string, shell string) (executable, line string, err error) {
	// Windows drops trailing dots and spaces before it looks at the extension.
	name := strings.ToLower(strings.TrimRight(program[strings.LastIndexAny(program, `\/`)+1:], ". "))
	executable, line = program, `"`+program+`"`
	last := len(args) - 1
	switch {
	case strings.HasSuffix(name, ".bat") || strings.HasSuffix(name, ".cmd"):
		executable = shell
		line, err = batchLine(program, args, shell)
	case name == "cmd.exe" && last > 0 && strings.EqualFold(args[last-1], "/c") && strings.Contains(args[last], `"`):
		// cmd.exe knows no \". With /s it takes everything between the outer quotes as it is.
		line += joinArguments(args[:last-1]) + ` /s /c "` + args[last] + `"`
	default:
		line += joinArguments(args)
	}
	switch {
	case err != nil:
		return "", "", err
	case strings.Contains(line, "\x00"):
		return "", "", errors.New("an argument contains a NUL character")
	case len(utf16.Encode([]rune(line))) > maxCommandLine:
		return "", "", fmt.Errorf("the command line is longer than Windows' limit of %d characters; pass the long text in a file", maxCommandLine)
	}
	return executable, line, nil
}

func joinArguments(args []string) string {
	var line strings.Builder
	for _, arg := range args {
		line.WriteString(" " + quote(arg, " \t\n\v\r\""))
	}
	return line.String()
}

// batchLine keeps cmd.exe from reading a batch file's arguments as commands. Inside quotes only
// the quote, % and line ends mean anything to it, and none of those has an escape that survives
// the file's own %*.
func batchLine(script string, args []string, shell string) (string, error) {
	words := append([]string{script}, args...)
	for i, word := range words {
		if at := strings.IndexAny(word, "\"%\r\n"); at >= 0 {
			return "", fmt.Errorf("it is a batch file, and cmd.exe would act on the %q in %q; run the program that it wraps instead", word[at], word)
		}
		words[i] = quote(word, " \t\v\f&|<>()^!,;=\u00a0\u00ff")
	}
	return `"` + shell + `" /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

// quote follows the C runtime's rules, and adds quotes only to an argument that is empty or has one of special.
func quote(arg, special string) string {
	if arg != "" && !strings.ContainsAny(arg, special) {
		return arg
	}
	quoted, slashes := []byte{'"'}, 0
	for _, c := range []byte(arg) {
		if c == '"' {
			quoted = append(quoted, strings.Repeat(`\`, slashes+1)...)
		}
		if slashes++; c != '\\' {
			slashes = 0
		}
		quoted = append(quoted, c)
	}
	return string(quoted) + strings.Repeat(`\`, slashes) + `"`
}
