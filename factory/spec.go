package factory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctxpool/ctxpool/adapter"
	"github.com/ctxpool/ctxpool/internal/workers"
)

// A Spec is a pool's library and [Config] as one value that is read from and
// written as text:
//
//	library?min=1&max=10&queue=10&keepalive=5s&name=mail
//
// That makes it one flag (see [flag.TextVar]), one environment variable, or one
// string in a JSON, YAML or TOML file, and a mistake is reported when the
// settings are loaded. To open the pool, pass its String to
// [ThreadFactory.Open].
//
// The zero Spec is the goroutine library with every default. Specs can be
// compared with ==.
type Spec struct {
	// Library is the name that the library's adapter registered, in lower case.
	// The empty name is the goroutine default.
	Library string `toml:"-"`
	// The tags keep a TOML table out of the fields, where queue = 0 would be
	// taken for the default.
	Config `toml:"-"`
}

// String returns s as [ThreadFactory.Open] takes it, without the settings that
// are zero. The name is escaped as in a URL's query, so it may be any text.
func (s Spec) String() string {
	var settings []string
	add := func(isSet bool, key, value string) {
		if isSet {
			settings = append(settings, key+"="+value)
		}
	}
	add(s.Min != 0, "min", strconv.Itoa(s.Min))
	add(s.Max != 0, "max", strconv.Itoa(s.Max))
	add(s.Queue == NoQueue, "queue", "0")
	add(s.Queue != NoQueue && s.Queue != 0, "queue", strconv.Itoa(s.Queue))
	add(s.KeepAlive != 0, "keepalive", s.KeepAlive.String())
	add(s.Name != "", "name", url.QueryEscape(s.Name))
	if len(settings) == 0 {
		return s.Library
	}
	return s.Library + "?" + strings.Join(settings, "&")
}

// MarshalText returns [Spec.String], or the error that reading it back would
// give.
func (s Spec) MarshalText() ([]byte, error) {
	text := []byte(s.String())
	if err := new(Spec).UnmarshalText(text); err != nil {
		return nil, err
	}
	return text, nil
}

// UnmarshalText replaces all of s with the spec in text. If
// [ThreadFactory.Open] would refuse that spec, it returns the same error and
// does not modify s. So the library's adapter must have been imported.
func (s *Spec) UnmarshalText(text []byte) error {
	_, cfg, err := parseSpec(string(text))
	if err != nil {
		return err
	}
	if _, err := cfg.resolve(); err != nil {
		return err
	}
	library, _ := splitSpec(string(text))
	*s = Spec{strings.ToLower(library), cfg}
	return nil
}

// UnmarshalYAML is [Spec.UnmarshalText] for YAML libraries. Without it they
// would accept a mapping instead of the string, and drop its settings.
func (s *Spec) UnmarshalYAML(decode func(any) error) error {
	var text string
	if err := decode(&text); err != nil {
		return fmt.Errorf(`ctxpool: a spec is one string, such as "ants?max=8": %w`, err)
	}
	return s.UnmarshalText([]byte(text))
}

func splitSpec(spec string) (library, query string) {
	library, query, _ = strings.Cut(spec, "?")
	return strings.TrimSpace(library), query
}

// parseSpec checks each setting alone. Config.resolve checks them together.
func parseSpec(spec string) (adapter.Opener, Config, error) {
	library, query := splitSpec(spec)
	if strings.Contains(library, "=") {
		return nil, Config{}, fmt.Errorf(`ctxpool: spec %q: settings must follow a "?", as in "ants?max=8" or "?max=8"`, spec)
	}
	open, err := adapter.Lookup(library)
	if err != nil {
		return nil, Config{}, err
	}
	cfg, err := parseSettings(query)
	if err != nil {
		return nil, Config{}, fmt.Errorf("ctxpool: spec %q: %w", spec, err)
	}
	return open, cfg, nil
}

func parseSettings(query string) (cfg Config, err error) {
	settings, err := url.ParseQuery(trimValues(query))
	if err != nil {
		return cfg, err
	}
	seen := make(map[string]bool)
	for _, written := range slices.Sorted(maps.Keys(settings)) {
		key := normalizeText(written)
		for _, value := range settings[written] {
			if seen[key] {
				return cfg, fmt.Errorf("key %q is repeated", key)
			}
			seen[key] = true
			if err := cfg.set(key, value); err != nil {
				return cfg, fmt.Errorf("%q: %w", key+"="+value, err)
			}
		}
	}
	return cfg, nil
}

// trimValues drops the spaces around each value while it is still escaped, so
// that a name keeps those that were written as "+" or "%20".
func trimValues(query string) string {
	settings := strings.Split(strings.TrimSpace(query), "&")
	for i, setting := range settings {
		if key, value, ok := strings.Cut(setting, "="); ok {
			settings[i] = key + "=" + strings.TrimSpace(value)
		}
	}
	return strings.Join(settings, "&")
}

func normalizeText(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// set refuses the zeros that a Config would take for its default.
func (c *Config) set(key, value string) (err error) {
	switch key {
	case "min":
		c.Min, err = parseCount(value, 0, workers.MaxCount)
	case "max":
		c.Max, err = parseCount(value, 1, workers.MaxCount)
	case "queue":
		c.Queue, err = parseCount(value, 0, maxQueue)
		c.Queue = cmp.Or(c.Queue, NoQueue)
	case "keepalive":
		if c.KeepAlive, err = time.ParseDuration(normalizeText(value)); err != nil || c.KeepAlive <= 0 {
			err = errors.New("expected a positive duration, such as 5s")
		}
	case "name":
		c.Name = value
	default:
		err = errors.New("unknown key; the keys are min, max, queue, keepalive and name")
	}
	return err
}

func parseCount(value string, low, high int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil || n < low || n > high {
		return 0, fmt.Errorf("expected a whole number from %d to %d", low, high)
	}
	return n, nil
}
