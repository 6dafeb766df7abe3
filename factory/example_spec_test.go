package factory_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"

	"github.com/ctxpool/ctxpool/factory"
)

// A Spec makes a whole pool one flag.
func ExampleSpec() {
	var spec factory.Spec
	flags := flag.NewFlagSet("mailer", flag.ExitOnError)
	flags.TextVar(&spec, "pool", factory.Spec{}, "the pool, such as ants?max=8")
	if err := flags.Parse([]string{"-pool", "goroutine?min=2&max=4"}); err != nil {
		log.Fatal(err)
	}

	ctx := context.Background()
	f := factory.New(ctx)
	pool, err := f.Open(ctx, spec.String())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pool.Stats().Threads, "threads of at most", spec.Max)
	if err := f.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: 2 threads of at most 4
}

func ExampleSpec_String() {
	fmt.Println(factory.Spec{
		Library: "ants",
		Max:     8, Queue: factory.NoQueue, Name: "Mail & SMS",
	})
	// Output: ants?max=8&queue=0&name=Mail+%26+SMS
}

func ExampleSpec_MarshalText() {
	settings := struct{ Pool factory.Spec }{factory.Spec{Max: 8}}
	data, err := json.Marshal(settings)
	fmt.Println(string(data), err)
	// Output: {"Pool":"?max=8"} <nil>
}

// A mistake in a file is found when the file is read.
func ExampleSpec_UnmarshalText() {
	var settings struct{ Pool factory.Spec }
	err := json.Unmarshal([]byte(`{"pool": "?max=4&queue=0"}`), &settings)
	fmt.Println(settings.Pool.Max, settings.Pool.Queue == factory.NoQueue, err)

	fmt.Println(json.Unmarshal([]byte(`{"pool": "?max=four"}`), &settings))
	// Output:
	// 4 true <nil>
	// ctxpool: spec "?max=four": "max=four": expected a whole number from 1 to 1000000
}

// A YAML library calls UnmarshalYAML with a function that decodes the value.
// JSON is a subset of YAML, so its decoder substitutes for one here.
func ExampleSpec_UnmarshalYAML() {
	for _, value := range []string{`"?max=8"`, `{"max": 8}`} {
		var spec factory.Spec
		err := spec.UnmarshalYAML(func(v any) error { return json.Unmarshal([]byte(value), v) })
		fmt.Println(value, "is accepted:", err == nil)
	}
	// Output:
	// "?max=8" is accepted: true
	// {"max": 8} is accepted: false
}
