package factory

import (
	"encoding/json"
	"flag"
	"io"
	"strings"
	"testing"
	"time"
)

var validSpecs = map[string]Spec{
	"":                            {},
	"  ":                          {},
	"?":                           {},
	"?min=0":                      {},
	"?name=":                      {},
	"goroutine?":                  {Library: "goroutine"},
	"?queue=0":                    {Config: Config{Queue: NoQueue}},
	"?keepalive=1500ns":           {Config: Config{KeepAlive: 1500}},
	"?max=1000000&queue=10000000": {Config: Config{Max: 1_000_000, Queue: 10_000_000}},
	"? NAME = Mail Out & max=+2":  {Config: Config{Max: 2, Name: "Mail Out"}},
	"?name=+a%26b%3D%0A%20":       {Config: Config{Name: " a&b=\n "}},
	"goroutine?min=1&max=10&queue=10&keepalive=5s&name=a": {"goroutine", Config{1, 10, 10, 5 * time.Second, "a"}},
	" GoRoutine ? MAX = 3 & KeepAlive = 1M30S & \n":       {"goroutine", Config{Max: 3, KeepAlive: 90 * time.Second}},
}

// invalidSpecs maps each to what its error must name.
var invalidSpecs = map[string]string{
	"ants":                      `"github.com/ctxpool/ctxpool/adapters/ants"`,
	"tunny?max=2":               `"tunny" (registered: goroutine)`,
	"max=8":                     `must follow a "?"`,
	"?size=2":                   `"size=2": unknown key`,
	"?max=1&max=1":              `"max" is repeated`,
	"?max=1&MAX=2":              `"max" is repeated`,
	"?name=a&Name=a":            `"name" is repeated`,
	"?max":                      `"max="`,
	"?max=0":                    `"max=0"`,
	"?max=1.5":                  `"max=1.5"`,
	"?max=1000001":              `"max=1000001"`,
	"?max=99999999999999999999": `"max=99999999999999999999"`,
	"?min=-1":                   `"min=-1"`,
	"?min=3&max=2":              "min 3 is above max 2",
	"?queue=-1":                 `"queue=-1"`,
	"?queue=10000001":           `"queue=10000001"`,
	"?keepalive=5":              `"keepalive=5"`,
	"?keepalive=0s":             `"keepalive=0s"`,
	"?max=1;min=1":              "semicolon",
	"?max=%zz":                  "%zz",
	"?a\nb=1":                   `"a\nb=1"`,
}

func TestSpecUnmarshalValidText(t *testing.T) {
	for text, expected := range validSpecs {
		got := Spec{"earlier", Config{1, 2, 3, 4, "earlier"}}
		if err := got.UnmarshalText([]byte(text)); got != expected || err != nil {
			t.Errorf("%q gave %#v, %v; expected %#v", text, got, err, expected)
		}
	}
}

func TestSpecUnmarshalInvalidText(t *testing.T) {
	f, before := New(t.Context()), Spec{Max: 7}
	for text, expected := range invalidSpecs {
		got := before
		err := got.UnmarshalText([]byte(text))
		if err == nil || !strings.Contains(err.Error(), expected) || got != before {
			t.Errorf("%q gave %q, %v; expected an error that names %s", text, got, err, expected)
			continue
		}
		if _, openErr := f.Open(t.Context(), text); openErr == nil || openErr.Error() != err.Error() {
			t.Errorf("%q: Open gave %v, but UnmarshalText gave %v", text, openErr, err)
		}
	}
}

func TestSpecMarshalInvalidFields(t *testing.T) {
	for spec, expected := range map[Spec]string{
		{Library: "tunny"}:        "tunny",
		{Max: -1}:                 "max=-1",
		{Queue: -2}:               "queue=-2",
		{KeepAlive: -time.Second}: "keepalive=-1s",
		{Min: 3, Max: 2}:          "min 3",
	} {
		if _, err := spec.MarshalText(); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%#v gave %v; expected an error that names %s", spec, err, expected)
		}
	}
}

func TestSpecAsFlag(t *testing.T) {
	var got Spec
	var usage strings.Builder
	preset := Spec{Max: 8, Queue: NoQueue}
	flags := flag.NewFlagSet("app", flag.ContinueOnError)
	flags.TextVar(&got, "pool", preset, "the pool")
	flags.SetOutput(&usage)
	flags.PrintDefaults()
	if got != preset || !strings.Contains(usage.String(), "(default ?max=8&queue=0)") {
		t.Errorf("the default is %q, and the usage is %q", got, &usage)
	}
	flags.SetOutput(io.Discard)
	if err := flags.Parse([]string{"-pool", "?min=1"}); err != nil || got != (Spec{Min: 1}) {
		t.Errorf("got %q, %v", got, err)
	}
	if err := flags.Parse([]string{"-pool", "?max=0"}); err == nil || !strings.Contains(err.Error(), "from 1 to") {
		t.Errorf("max=0 gave %v", err)
	}
}

func TestSpecAsJSONString(t *testing.T) {
	for _, expected := range validSpecs {
		var got Spec
		data, err := json.Marshal(expected)
		if err != nil || data[0] != '"' {
			t.Fatalf("%q was written as %s, %v", expected, data, err)
		}
		if err := json.Unmarshal(data, &got); err != nil || got != expected {
			t.Errorf("%s gave %q, %v; expected %q", data, got, err, expected)
		}
	}
	if err := json.Unmarshal([]byte(`{"Queue": 0}`), new(Spec)); err == nil {
		t.Error("an object was taken for a spec")
	}
}

func checkRoundTrip(t *testing.T, expected Spec) {
	t.Helper()
	var got Spec
	text, err := expected.MarshalText()
	if err == nil {
		err = got.UnmarshalText(text)
	}
	if err != nil || got != expected || string(text) != expected.String() {
		t.Fatalf("%#v was written as %q, and read as %#v, %v", expected, text, got, err)
	}
}

// FuzzSpec checks that an error stays on one line, that a spec that is accepted
// is the same when it is written and read again, and that any text is a name.
func FuzzSpec(f *testing.F) {
	for text := range validSpecs {
		f.Add(text)
	}
	for text := range invalidSpecs {
		f.Add(text)
	}
	f.Add("\u00a0İ\xff\x00#")
	f.Fuzz(func(t *testing.T, text string) {
		checkRoundTrip(t, Spec{Name: text})
		var spec Spec
		if err := spec.UnmarshalText([]byte(text)); err == nil {
			checkRoundTrip(t, spec)
		} else if strings.ContainsAny(err.Error(), "\r\n") {
			t.Fatalf("%q gave an error with a line break: %q", text, err)
		}
	})
}
