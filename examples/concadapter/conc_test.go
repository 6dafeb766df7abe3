package concadapter

import (
	"testing"

	"github.com/ctxpool/ctxpool/conformance"
)

func TestConformance(t *testing.T) { conformance.Run(t, New) }
