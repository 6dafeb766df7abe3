package adapter_test

import (
	"testing"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/conformance"
)

func TestConformance(t *testing.T) { conformance.Run(t, adapter.Goroutines) }

func TestSynctest(t *testing.T) { conformance.RunSynctest(t, adapter.Goroutines) }
