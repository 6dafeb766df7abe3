package adapter

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

const defaultName = "goroutine"

var (
	registryMu sync.RWMutex
	registry   = map[string]Opener{defaultName: Goroutines}
)

// Register makes a library available to specs under name, in which letter
// case and surrounding spaces do not matter. Call it from init. It panics if
// name is empty or already registered, or open is nil.
func Register(name string, open Opener) {
	name = normalizeName(name)
	registryMu.Lock()
	defer registryMu.Unlock()
	switch {
	case name == "" || open == nil:
		panic("ctxpool: Register needs a name and an opener")
	case registry[name] != nil:
		panic(fmt.Sprintf("ctxpool: library %q is registered twice", name))
	}
	registry[name] = open
}

// Lookup returns the library registered under name. The empty name is the
// goroutine default.
func Lookup(name string) (Opener, error) {
	if name = normalizeName(name); name == "" {
		name = defaultName
	}
	registryMu.RLock()
	open := registry[name]
	registryMu.RUnlock()
	if open != nil {
		return open, nil
	}
	pkg := "all"
	if slices.Contains([]string{"ants", "pond", "pondv2", "workerpool"}, name) {
		pkg = name
	}
	return nil, fmt.Errorf(`ctxpool: unknown library %q (registered: %s); import its adapter, as in import _ "github.com/ctxpool/ctxpool/adapters/%s"`,
		name, strings.Join(Names(), ", "), pkg)
}

// Names returns the registered libraries' names, sorted.
func Names() []string {
	registryMu.RLock()
	defer registryMu.RUnlock()
	return slices.Sorted(maps.Keys(registry))
}

func normalizeName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
