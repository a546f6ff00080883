package gate_test

import (
	"fmt"
	"log"

	"github.com/paddock-sandbox/paddock/policy"
	"github.com/paddock-sandbox/paddock/policy/gate"
)

func Example() {
	p, err := policy.Parse("policy.yaml", []byte(`
commands:
  rules:
    - {pattern: 'git *', action: allow}
    - {pattern: 'git push*', action: ask}
`))
	if err != nil {
		log.Fatal(err)
	}
	g := gate.New(p)
	for _, command := range []string{"git log | head -5", "timeout 60 git --no-pager push"} {
		verdict := g.Check(gate.Call("bash", map[string]string{"command": command}))
		fmt.Println(verdict.Decision, verdict.Reason)
	}
	// Output:
	// allow `git log`: allowed by the rule 'git *' (line 4)
	// ask `git --no-pager push`: it needs approval, by the rule 'git push*' (line 5)
}
