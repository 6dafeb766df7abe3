// Package migrationguide tests docs/migrating.md. For each row of that page's tables
// it runs the library's call and its replacement, and compares what they do.
package migrationguide
