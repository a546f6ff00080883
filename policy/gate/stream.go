package gate

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/paddock-sandbox/paddock/policy"
)

// MaxLine is the size limit of one request in a stream.
const MaxLine = 64 << 20

var errLongLine = errors.New("the request is longer than 64 MiB")

// Stream answers requests, one JSON object to a line, by the policy file as it is at each one.
type Stream struct {
	// File is the policy file, as for [policy.Load].
	File string
	// Defaults gives the Workspace and Mode of requests that have none.
	Defaults Request
	// Record, if set, is given each verdict on a tool call before it is sent.
	Record func(Verdict)
	// Answered, if set, is given each answer that a host reports for an ask.
	Answered func(v Verdict, approved bool, how string)

	gate *Gate
}

type message struct {
	ID json.RawMessage `json:"id"`
	Op string          `json:"op"`
	Request
	// Capped says that Mode is only the host's setting, which does not widen a read-only policy.
	Capped   bool     `json:"capped"`
	Paths    []string `json:"paths"`
	Approved bool     `json:"approved"`
	How      string   `json:"how"`
}

type answer struct {
	ID json.RawMessage `json:"id,omitempty"`
	Verdict
	Mode policy.Mode `json:"mode,omitempty"` // if it is not the request's
	Keep []bool      `json:"keep,omitzero"`
	Text string      `json:"text,omitempty"`
	Temp string      `json:"tmpdir,omitempty"`
}

// Serve answers every line of in, each as soon as it arrives. A bad line gets a
// denial; only a failure to read or write ends the stream.
func (s *Stream) Serve(in io.Reader, out io.Writer) error {
	lines := bufio.NewReader(in)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for {
		line, err := readLine(lines)
		var a answer
		switch {
		case errors.Is(err, errLongLine):
			a = s.refuse(nil, err)
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case len(bytes.TrimSpace(line)) > 0:
			a = s.answer(line)
		case err != nil:
			return nil
		default:
			continue
		}
		if err := encoder.Encode(a); err != nil {
			return err
		}
	}
}

// readLine returns a line that is valid until the next read. It discards one that is too long as it goes.
func readLine(r *bufio.Reader) ([]byte, error) {
	var chunks [][]byte
	for size := 0; ; {
		chunk, err := r.ReadSlice('\n')
		size += len(bytes.TrimSuffix(chunk, []byte("\n")))
		switch full := errors.Is(err, bufio.ErrBufferFull); {
		case full && size > MaxLine:
			chunks = nil
		case full:
			chunks = append(chunks, bytes.Clone(chunk))
		case size > MaxLine:
			return nil, errLongLine
		case chunks == nil:
			return chunk, err
		default:
			return bytes.Join(append(chunks, chunk), nil), err
		}
	}
}

func (s *Stream) answer(line []byte) answer {
	m := message{}
	// Windows shells put a byte order mark before piped text.
	if err := json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &m); err != nil {
		return s.refuse(&m, fmt.Errorf("the request is not a JSON object of the right form (%w)", err))
	}
	m.Workspace, m.Mode = cmp.Or(m.Workspace, s.Defaults.Workspace), cmp.Or(m.Mode, s.Defaults.Mode)
	g, err := s.current()
	if err != nil {
		return s.refuse(&m, err)
	}
	a := answer{ID: m.ID, Verdict: Verdict{Decision: policy.Allow}}
	if m.Capped && g.policy.Mode == policy.ReadOnly && m.Mode.Wider(policy.ReadOnly) {
		m.Mode, a.Mode = policy.ReadOnly, policy.ReadOnly
	}
	switch m.Op {
	case "", "check":
		a.Verdict = s.record(g.Check(m.Request))
	case "answered":
		if a.Verdict = g.Check(m.Request); s.Answered != nil {
			s.Answered(a.Verdict, m.Approved, clip(m.How, 200))
		}
	case "filter":
		a.Keep, err = g.Filter(m.Request, m.Paths)
	case "context":
		if a.Text, err = g.Context(m.Request); err == nil {
			a.Temp, err = g.Temp(m.Request)
		}
	default:
		err = fmt.Errorf(`unknown "op" %q; use check, answered, filter or context`, clip(m.Op, 50))
	}
	if err != nil {
		return s.refuse(&m, err)
	}
	return a
}

func (s *Stream) current() (*Gate, error) {
	if s.gate == nil {
		p, err := policy.Load(s.File)
		if err == nil {
			s.gate = New(p)
		}
		return s.gate, err
	}
	g, err := s.gate.Current()
	if err == nil {
		s.gate = g
	}
	return g, err
}

func (s *Stream) refuse(m *message, cause error) answer {
	a := answer{Verdict: Refusal(cause)}
	if m != nil {
		a.ID, a.Args, a.Tool, a.Workspace = m.ID, m.Args, m.Tool, m.Workspace
	}
	s.record(a.Verdict)
	return a
}

func (s *Stream) record(v Verdict) Verdict {
	if s.Record != nil {
		s.Record(v)
	}
	return v
}
