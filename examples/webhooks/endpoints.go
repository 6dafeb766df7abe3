package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// An endpoint is one destination of a tenant's events.
type endpoint struct{ tenant, name string }

type endpointKey struct{}

func withEndpoint(ctx context.Context, e endpoint) context.Context {
	return context.WithValue(ctx, endpointKey{}, e)
}

func getEndpoint(ctx context.Context) endpoint {
	e, _ := ctx.Value(endpointKey{}).(endpoint)
	return e
}

func getTenant(ctx context.Context) string { return getEndpoint(ctx).tenant }

// endpoints holds each endpoint's URL. Only the operator supplies these: a
// caller that could name a URL could reach anything that this process can.
type endpoints map[endpoint]string

// addEndpoint parses tenant/name=URL.
func (urls endpoints) addEndpoint(text string) error {
	path, target, _ := strings.Cut(text, "=")
	tenant, name, _ := strings.Cut(path, "/")
	if tenant == "" || name == "" || strings.Contains(name, "/") {
		return errors.New("expected tenant/name=URL")
	}
	if u, err := url.Parse(target); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%q is not an http or https URL", target)
	}
	if _, repeated := urls[endpoint{tenant, name}]; repeated {
		return fmt.Errorf("%q is repeated", path)
	}
	urls[endpoint{tenant, name}] = target
	return nil
}
