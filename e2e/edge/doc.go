// Package edge tests the built gateway as the one thing between the internet
// and an API: TLS, gRPC, auth, limits and discovery.
package edge
