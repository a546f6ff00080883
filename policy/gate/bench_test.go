package gate_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

// BenchmarkStream is the gate's own work for one request, without pipes or the audit log.
func BenchmarkStream(b *testing.B) {
	for _, count := range []int{10, 1000} {
		f := newFixture(b)
		var more strings.Builder
		for i := range count - 10 {
			fmt.Fprintf(&more, "    - {pattern: '%s%d *', action: %s}\n", []string{"git sub", "tool"}[i%2], i, []string{"allow", "ask", "deny"}[i%3])
		}
		s := f.stream(f.testdata("main.yaml") + more.String())
		time.Sleep(100 * time.Millisecond) // a file that has only just changed is read again on every call
		for _, c := range [][3]string{
			{"bash", "command", "git push"}, {"bash", "command", "cd sub && git log --oneline -- b.ts | head -5"},
			{"read", "file_path", "sub/b.ts"}, {"write", "file_path", "sub/b.ts"},
		} {
			line, err := json.Marshal(f.call(c[0], c[1], c[2]))
			f.must(err)
			b.Run(fmt.Sprintf("rules=%d/%s %.8s", count, c[0], c[2]), func(b *testing.B) {
				b.ReportAllocs()
				f.must(s.Serve(bytes.NewReader(bytes.Repeat(append(line, '\n'), b.N)), io.Discard))
			})
		}
	}
}
