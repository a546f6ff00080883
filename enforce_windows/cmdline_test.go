package enforcewindows

import (
	"strings"
	"testing"
)

func TestCommandLines(t *testing.T) {
	const shell = `C:\Windows\System32\cmd.exe`
	const batch = `"` + shell + `" /d /e:on /v:off /s /c `
	for _, c := range []struct {
		argv             []string
		executable, line string
	}{
		{[]string{`C:\Program Files\x.exe`, `a`, ``, `b c`, `d\`, `e f\`, `g"h`, `i\"j`}, `C:\Program Files\x.exe`, `"C:\Program Files\x.exe" a "" "b c" d\ "e f\\" "g\"h" "i\\\"j"`},
		{[]string{`C:\n\npm.cmd`, `run`, `a&b`, `x y`, `(z)`}, shell, batch + `"C:\n\npm.cmd run "a&b" "x y" "(z)""`},
		{[]string{`C:\a b\x.BAT. `, `|`}, shell, batch + `""C:\a b\x.BAT. " "|""`},
		{[]string{shell, `/d`, `/C`, `echo "a b" > "c"`}, shell, `"` + shell + `" /d /s /c "echo "a b" > "c""`},
		{[]string{shell, `/c`, `echo`, `a b`}, shell, `"` + shell + `" /c echo "a b"`},
	} {
		executable, line, err := commandLine(c.argv[0], c.argv[1:], shell)
		if err != nil || executable != c.executable || line != c.line {
			t.Errorf("%q:\n got %s, %s, %v\nwant %s, %s", c.argv, executable, line, err, c.executable, c.line)
		}
	}
}

func TestArgumentsThatCannotArriveUnchangedAreRefused(t *testing.T) {
	for _, c := range []struct{ program, arg, want string }{
		{`C:\npm.cmd`, `%PATH%`, "batch file"},
		{`C:\npm.cmd`, `"&calc`, "batch file"},
		{`C:\npm.cmd`, "a\nb", "batch file"},
		{`C:\x.exe`, "a\x00b", "NUL"},
		{`C:\x.exe`, strings.Repeat("😀", maxCommandLine/2), "limit"},
	} {
		if _, _, err := commandLine(c.program, []string{c.arg}, "cmd.exe"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %.20q: got %v, want an error about %s", c.program, c.arg, err, c.want)
		}
	}
}
