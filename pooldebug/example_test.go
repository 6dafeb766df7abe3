package pooldebug_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/ctxpool/ctxpool/factory"
	"github.com/ctxpool/ctxpool/pooldebug"
)

func ExampleHandler() {
	ctx := context.Background()
	threads := factory.New(ctx)
	pool, err := threads.Open(ctx, "?max=8&name=shared")
	if err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.Handle("/debug/pools", pooldebug.Handler(pool))

	response := httptest.NewRecorder()
	mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/pools?format=json", nil))
	var body struct{ Pools []factory.Inspection }
	if err := json.NewDecoder(response.Body).Decode(&body); err != nil {
		log.Fatal(err)
	}
	fmt.Println(body.Pools[0].Name, body.Pools[0].Stats.Max)

	if err := threads.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: shared 8
}
