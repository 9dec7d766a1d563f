// Package spine tests the built gateway's everyday work from outside: starting,
// forwarding, refusing bad input, and reloading configs and plugins under load.
package spine
