// Package frameworks tests ctxpool against real web frameworks, most of which reuse an
// object from one request to the next. A task must read its own request's data or nil,
// and never another request's. docs/frameworks.md says what is covered.
package frameworks
