//go:build linux

package main

import (
	"slices"
	"strings"
	"testing"
)

func TestFlagsSelectRowsAndProxies(t *testing.T) {
	rows, err := choose(allRows(), patterns{"get", "jwt"}, patterns{gateway, traefik})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range rows {
		for _, e := range r.entrants {
			got = append(got, r.name+" "+e.name)
		}
	}
	if want := []string{"get gateway", "get traefik", "jwt gateway", "jwt gateway-jwt"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMisspeltNameIsRefused(t *testing.T) {
	if _, err := choose(allRows(), patterns{"get"}, patterns{gateway, "ngnix"}); err == nil || !strings.Contains(err.Error(), "ngnix") {
		t.Errorf("got %v, want an error that names it", err)
	}
}
