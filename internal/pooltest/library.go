package pooltest

import (
	"reflect"
	"sync"

	"github.com/ctxpool/ctxpool/adapter"
)

// A Library is a pool that the pools under test borrow. It has the fields of
// conformance.Library, which documents them.
type Library struct {
	Borrow adapter.Opener
	Submit func(fn func()) error
	Stop   func()
	Resize func(size int)
}

// RegisteredName returns the adapter's name, or the default's if it has none.
func (fx *Fixture) RegisteredName() string {
	for _, name := range adapter.Names() {
		if open, _ := adapter.Lookup(name); reflect.ValueOf(open).Pointer() == reflect.ValueOf(fx.Opener).Pointer() {
			return name
		}
	}
	return "goroutine"
}

// NewOpener returns the adapter under test. With a LibraryConstructor it borrows a new
// library.
func (fx *Fixture) NewOpener(size int) adapter.Opener {
	if fx.LibraryConstructor != nil {
		return fx.NewLibrary(size).Borrow
	}
	return fx.Opener
}

// NewLibrary creates a library of size workers, which is stopped after the case.
func (fx *Fixture) NewLibrary(size int) Library {
	l, err := fx.LibraryConstructor(size)
	fx.RequireNoError(err, "making the library's pool")
	l.Stop = sync.OnceFunc(l.Stop)
	fx.mu.Lock()
	defer fx.mu.Unlock()
	fx.libraries = append(fx.libraries, l)
	return l
}

// stopLibraries first ends the core's requests for workers, which can outlive
// its pools: stopping some libraries during a submit is a data race.
func (fx *Fixture) stopLibraries() {
	fx.Spy.submitDisabled.Store(true)
	fx.WaitUntil("every call of Submit to return", func() bool { return fx.Spy.SubmitsReturned.Load() == fx.Spy.SubmitsStarted.Load() })
	defer fx.TrackWait("the library to stop after the case")()
	for _, l := range fx.libraries {
		l.Stop()
	}
}
