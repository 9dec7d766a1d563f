package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/pprof"

	"example.com/poolgate/pool"
)

// Gateway is the running gateway, as far as operators can reach it.
type Gateway interface {
	Status() Status
	// Reload returns the state of the config after its attempt.
	Reload() (Config, error)
	// Pool returns nil for a name that the config does not have.
	Pool(name string) *pool.Pool
}

// Options are what the admin listener serves, and to whom.
type Options struct {
	Gateway Gateway
	// Token is the bearer token. With none, the listener must be on loopback.
	Token string
}

// NewHandler returns the admin listener's handler.
func NewHandler(o Options) http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("GET /api/status", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, o.Gateway.Status())
	})
	api.HandleFunc("POST /api/reload", o.reload)
	api.Handle("POST /api/pools/{pool}/nodes/{id}/drain", o.command((*pool.Pool).Drain))
	api.Handle("POST /api/pools/{pool}/nodes/{id}/enable", o.command((*pool.Pool).Enable))
	// pprof's cmdline is left out, since a flag can hold a secret.
	api.HandleFunc("GET /debug/pprof/", pprof.Index)
	api.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	api.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	api.HandleFunc("GET /debug/pprof/symbol", pprof.Symbol)
	return guard(o.Token, requireToken(o.Token, api))
}

func (o Options) reload(w http.ResponseWriter, _ *http.Request) {
	config, err := o.Gateway.Reload()
	if err != nil {
		refuse(w, http.StatusUnprocessableEntity, err.Error())
		return
	}
	writeJSON(w, http.StatusOK, config)
}

// command applies a command to a node, and answers with the node.
func (o Options) command(apply func(p *pool.Pool, id string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name, id := r.PathValue("pool"), r.PathValue("id")
		p := o.Gateway.Pool(name)
		if p == nil {
			refuse(w, http.StatusNotFound, fmt.Sprintf("there is no pool %q", name))
			return
		}
		if apply(p, id) == nil {
			for _, n := range p.Snapshot().Nodes {
				if n.ID == id {
					writeJSON(w, http.StatusOK, describeNode(&n))
					return
				}
			}
		}
		refuse(w, http.StatusNotFound, fmt.Sprintf("pool %q has no node %q", name, id))
	}
}

// Refusal is the admin API's answer to a request that it did not carry out.
type Refusal struct {
	OK      bool   `json:"ok"`
	Status  int    `json:"status"`
	Message string `json:"error"`
}

func (r *Refusal) Error() string { return r.Message }

func refuse(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, Refusal{Status: status, Message: message})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}
