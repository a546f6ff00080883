package bench

import (
	"testing"

	"github.com/paddock-sandbox/paddock/internal/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }
