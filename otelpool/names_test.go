package otelpool

import (
	"runtime/debug"
	"testing"
)

func TestScopeVersionFromBuildInfo(t *testing.T) {
	other := &debug.Module{Path: "example.com/other", Version: "v9.9.9"}
	for _, c := range []struct {
		info     debug.BuildInfo
		expected string
	}{
		{debug.BuildInfo{Main: *other, Deps: []*debug.Module{other, {Path: module, Version: "v1.2.3"}}}, "v1.2.3"},
		{debug.BuildInfo{Main: debug.Module{Path: module, Version: "v1.2.4"}}, "v1.2.4"},
		{debug.BuildInfo{Deps: []*debug.Module{{Path: module, Version: "v1.2.3", Replace: other}}}, "v9.9.9"},
		{debug.BuildInfo{Deps: []*debug.Module{{Path: module, Version: "v0.0.0", Replace: &debug.Module{Path: ".."}}}}, "(devel)"},
		{debug.BuildInfo{}, "(devel)"},
	} {
		if got := findModuleVersion(&c.info); got != c.expected {
			t.Errorf("got %q, expected %q for:\n%v", got, c.expected, &c.info)
		}
	}
}
