package settings

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"pgregory.net/rapid"
)

func edit(t rapid.TB, path, text string, change func(*JSON)) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	j, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	change(j)
	file, err := j.File()
	if err != nil {
		t.Fatal(err)
	}
	return string(file.After)
}

func TestEditsFollowTheFilesLayout(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.json")
	for _, c := range []struct{ name, before, after string }{
		{"blank", " \n", "{\n  \"env\": {\n    \"A\": \"<b>\"\n  }\n}\n"},
		{"one line", `{"x":1.50}`, `{"x":1.50,"env":{"A":"<b>"}}`},
		{"tabs, CRLF and a mark", "\ufeff{\r\n\t\"x\": 1\r\n}\r\n", "\ufeff{\r\n\t\"x\": 1,\r\n\t\"env\": {\r\n\t\t\"A\": \"<b>\"\r\n\t}\r\n}\r\n"},
		{"comments", "{\n  \"env\": {\n    \"Z\": \"\", // why\n  },\n}", "{\n  \"env\": {\n    \"Z\": \"\", // why\n    \"A\": \"<b>\",\n  },\n}"},
		{"a key twice", `{"env":{},"env":{"A":1}}`, `{"env":{},"env":{"A":"<b>"}}`},
		{"another spelling", `{"env":{"A":"\u003cb>"}}`, `{"env":{"A":"\u003cb>"}}`},
	} {
		if got := edit(t, path, c.before, func(j *JSON) { j.Set("<b>", "env", "A") }); got != c.after {
			t.Errorf("%s: got %q, want %q", c.name, got, c.after)
		}
	}
}

func TestAFileThatCannotBeEditedIsRefusedWithTheCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings.json")
	for text, want := range map[string]string{
		"{\n\"a\": 1\n\"b\": 2}": "line 3", "[]": "does not hold a JSON object", `{"env": 1}`: "env is not an object", "\xff\xfe{\x00}\x00": "UTF-8",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		j, err := Load(path)
		if err == nil {
			j.Set("x", "env", "A")
			_, err = j.File()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRemovingWhatWasAddedGivesBackTheSameBytes(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		_ = seed.Value.Set("1")
	}
	path := filepath.Join(t.TempDir(), "settings.json")
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
		space := func() string { return pick("", " ", "\n", "\n  ", "\r\n\t", " // note\n", "/* note */") }
		wrap := func(brackets string, entries ...string) string {
			text := brackets[:1]
			for i, entry := range entries {
				text += space() + entry + space()
				if i < len(entries)-1 || pick("", ",") != "" {
					text += ","
				}
			}
			return text + space() + brackets[1:]
		}
		entries := []string{`"n": 1e400`}
		for _, entry := range []string{`"env":` + wrap("{}", `"B": "b"`), `"hooks":` + wrap("{}", `"E":`+wrap("[]", "1", "2"))} {
			if pick("", "y") != "" {
				entries = append(entries, entry)
			}
		}
		before := space() + wrap("{}", entries...) + space()
		var list []int
		added := edit(t, path, before, func(j *JSON) {
			j.Set("a", "env", "A")
			j.Put(9, 3, "hooks", "E")
			_ = j.Decode(&list, "hooks", "E")
		})
		var got struct {
			Env   struct{ A string }
			Hooks struct{ E []int }
		}
		plain, _ := hujson.Standardize([]byte(added))
		if err := json.Unmarshal(plain, &got); err != nil || got.Env.A != "a" || !reflect.DeepEqual(got.Hooks.E, list) || list[len(list)-1] != 3 {
			t.Fatalf("%q became %q: %v", before, added, err)
		}
		if after := edit(t, path, added, func(j *JSON) {
			j.Remove(len(list)-1, "hooks", "E")
			j.Delete("env", "A")
		}); after != before {
			t.Fatalf("%q became %q and then %q", before, added, after)
		}
	})
}
