package gate_test

import (
	"flag"
	"math/rand/v2"
	"strings"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the generated command lines and policies")
	rounds = flag.Int("rounds", 1, "how many times more cases to generate")
)

// grammar gives the choices for each <X>. The first is the simplest. <Q> is a quoted <S>.
type grammar map[string][]string

func (g grammar) generate(random *rand.Rand, text string, depth int) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if i+2 >= len(text) || text[i] != '<' || text[i+2] != '>' {
			b.WriteByte(text[i])
			continue
		}
		if choices := g[text[i+1:i+2]]; choices == nil {
			b.WriteString("'" + strings.ReplaceAll(g.generate(random, "<S>", depth+1), "'", `'\''`) + "'")
		} else if random.IntN(6) < depth-1 {
			b.WriteString(g.generate(random, choices[0], depth+1))
		} else {
			b.WriteString(g.generate(random, choices[random.IntN(len(choices))], depth+1))
		}
		i += 2
	}
	return b.String()
}

// mutate damages half the lines, which is where two parsers part ways.
func mutate(random *rand.Rand, line string, noise []string) string {
	for random.IntN(2) == 0 {
		at := random.IntN(len(line) + 1)
		line = line[:at] + noise[random.IntN(len(noise))] + line[min(len(line), at+random.IntN(2)):]
	}
	return strings.ToValidUTF8(line, "")
}
