//go:build !wasm

package poolgate

import "strings"

type identity struct {
	name   string
	labels map[string]string
}

// Named returns the node with an id and labels. It exists only in tests, that
// is, outside WebAssembly.
func (n Node) Named(id string, labels map[string]string) Node {
	n.identity = identity{id, labels}
	return n
}

func (i *identity) id() string               { return i.name }
func (i *identity) label(name string) string { return i.labels[name] }

func (r *Request) responseBody() string { return r.Facts.ResponseBody }

func (r *Request) lookup(field Field, name string) (value string, ok bool) {
	f := &r.Facts
	switch field {
	case FieldMethod, FieldHost, FieldPath, FieldQuery, FieldClientAddress:
		return [...]string{f.Method, f.Host, f.Path, f.Query, f.ClientAddress}[field], true
	case FieldHeader:
		return findHeader(f.Headers, name)
	case FieldResponseHeader:
		return findHeader(f.ResponseHeaders, name)
	case FieldCookie:
		value, ok = f.Cookies[name]
	case FieldClaim:
		value, ok = f.Claims[name]
	}
	return value, ok
}

func findHeader(headers map[string]string, name string) (string, bool) {
	for key, value := range headers {
		if strings.EqualFold(key, name) {
			return value, true
		}
	}
	return "", false
}
