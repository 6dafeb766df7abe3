package spectest

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	goccy "github.com/goccy/go-yaml"
	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	_ "github.com/ctxpool/ctxpool/adapters/ants"
	"github.com/ctxpool/ctxpool/factory"
)

type settings struct {
	Pool factory.Spec `json:"pool" yaml:"pool" toml:"pool"`
}

type format struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
	file      string // a configuration file, with SPEC for the spec
	table     string // an invalid file, with each setting as its own key
}

func runForEachFormat(t *testing.T, test func(*testing.T, format)) {
	for name, f := range map[string]format{
		"json":  {json.Marshal, json.Unmarshal, `{"pool": "SPEC"}`, `{"pool": {"max": 8, "queue": 0}}`},
		"yaml":  {yaml.Marshal, yaml.Unmarshal, "pool: SPEC\n", "pool:\n  max: 8\n  queue: 0\n"},
		"goccy": {goccy.Marshal, goccy.Unmarshal, "pool: SPEC\n", "pool:\n  max: 8\n  queue: 0\n"},
		"toml":  {toml.Marshal, unmarshalStrictTOML, `pool = "SPEC"`, "[pool]\nmax = 8\nqueue = 0\n"},
	} {
		t.Run(name, func(t *testing.T) { test(t, f) })
	}
}

func unmarshalStrictTOML(data []byte, v any) error {
	return toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(v)
}

func (f format) parseSpec(spec string) (factory.Spec, error) {
	var s settings
	err := f.unmarshal([]byte(strings.Replace(f.file, "SPEC", spec, 1)), &s)
	return s.Pool, err
}

var specs = map[string]factory.Spec{
	"":                      {},
	"ants":                  {Library: "ants"},
	"?queue=0":              {Config: factory.Config{Queue: factory.NoQueue}},
	"?name=%23+A%3A+%22%0A": {Config: factory.Config{Name: "# A: \"\n"}},
	"ants?min=1&max=8&queue=20&keepalive=1m30s&name=Mail": {
		Library: "ants",
		Config:  factory.Config{Min: 1, Max: 8, Queue: 20, KeepAlive: 90 * time.Second, Name: "Mail"},
	},
}

func TestSpecUnmarshal(t *testing.T) {
	runForEachFormat(t, func(t *testing.T, f format) {
		for text, expected := range specs {
			if got, err := f.parseSpec(text); got != expected || err != nil {
				t.Errorf("%q gave %q, %v", text, got, err)
			}
		}
	})
}

func TestSpecRoundTrip(t *testing.T) {
	runForEachFormat(t, func(t *testing.T, f format) {
		for _, expected := range specs {
			var got settings
			data, err := f.marshal(settings{expected})
			if err == nil {
				err = f.unmarshal(data, &got)
			}
			if got.Pool != expected || err != nil {
				t.Errorf("%q was written as %q, and read as %q, %v", expected, data, got.Pool, err)
			}
		}
	})
}

func TestSpecUnmarshalInvalidText(t *testing.T) {
	runForEachFormat(t, func(t *testing.T, f format) {
		for text, expected := range map[string]string{
			"ants?max=0": "from 1 to", "ants?min=3&max=2": "min 3 is above max 2", "pond": "adapters/pond",
		} {
			if _, err := f.parseSpec(text); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%q gave %v; expected an error that says %q", text, err, expected)
			}
		}
	})
}

// A decoder that filled in a Spec's fields would take queue: 0 for the default,
// and one that skipped them would drop the settings silently.
func TestSpecUnmarshalTable(t *testing.T) {
	runForEachFormat(t, func(t *testing.T, f format) {
		var got settings
		if err := f.unmarshal([]byte(f.table), &got); err == nil {
			t.Errorf("got %q, expected an error", got.Pool)
		}
	})
}
