// Command bench measures the gateway beside nginx, HAProxy, Caddy and Traefik, and prints
// Markdown tables with each target met or missed. README.md describes the method.
//
// It knows the gateway only as a user does: by its binary, its config file and its admin API.
package main
