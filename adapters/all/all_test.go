package all_test

import (
	"fmt"

	"github.com/ctxpool/ctxpool/adapter"
	_ "github.com/ctxpool/ctxpool/adapters/all"
)

func Example() {
	fmt.Println(adapter.Names())
	// Output: [ants goroutine pond pondv2 workerpool]
}
