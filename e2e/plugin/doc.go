// Package plugin tests the way from an empty folder to a running plugin, and
// that a bad plugin fails no request.
package plugin
