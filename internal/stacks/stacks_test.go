package stacks

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
)

func blockInFirst(c chan int)  { <-c }
func blockInSecond(c chan int) { <-c }

func blockAtDepth(n int, c chan int) {
	if n == 0 {
		blockInSecond(c)
		return
	}
	blockAtDepth(n-1, c)
}

// This fails if Go changes how a dump shows arguments.
func TestDumpOfSeveralGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, tags := make(chan int), []*Tag{new(Tag), new(Tag), new(Tag)}
		defer close(c)
		go Mark(tags[0], func() { blockInFirst(c) })
		go Mark(tags[1], func() { blockAtDepth(500, c) })
		synctest.Wait()
		dump := Dump(tags)
		if len(dump) != 2 || !bytes.Contains(dump[tags[0]], []byte("stacks.blockInFirst")) || !bytes.Contains(dump[tags[1]], []byte("stacks.blockInSecond")) {
			t.Errorf("got %d stacks, %q and %q, expected those of blockInFirst and blockInSecond", len(dump), dump[tags[0]], dump[tags[1]])
		}
	})
}

func TestSummaryWithLibraryFrames(t *testing.T) {
	stack := "goroutine 7 [sync.Mutex.Lock, 2 minutes]:\n" +
		"sync.(*Mutex).Lock(...)\n\t" + standardRoot + "sync/mutex.go:46\n" +
		ownPrefix + "contextexec.Call[...]({0x1, 0x2})\n\t/mod/ctxpool/contextexec/call.go:20 +0x1f\n" +
		"main.(*app).fetch(0xc000)\n\t/src/main.go:12 +0x25\n"
	if got, expected := Summary([]byte(stack)), "blocked (sync.Mutex.Lock) at main.(*app).fetch (/src/main.go:12)"; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
	if got := Summary(nil); got != "" {
		t.Errorf("got %q for no stack", got)
	}
}

func TestFrameOfAndInside(t *testing.T) {
	frame := FrameOf(reflect.ValueOf(blockInFirst).Pointer())
	if !strings.HasSuffix(frame.Function, "stacks.blockInFirst") || !strings.HasSuffix(frame.File, "stacks_test.go") || frame.Line != 11 {
		t.Errorf("got %s at %s:%d, expected blockInFirst at line 11", frame.Function, frame.File, frame.Line)
	}
	if !Inside("testing.tRunner") || Inside(frame.Function) {
		t.Error("expected to be inside tRunner, and not inside blockInFirst")
	}
}
