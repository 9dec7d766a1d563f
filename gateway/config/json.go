package config

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// appendJSON writes n as JSON, with its keys in their order and case, and its
// numbers digit for digit. A variable in quotes stays a string.
func (r *reader) appendJSON(out []byte, n *yaml.Node, key string) []byte {
	if n = r.enter(n, key); n == nil {
		return append(out, "null"...)
	}
	defer r.leave()

	switch n.Kind {
	case yaml.MappingNode:
		out = append(out, '{')
		for i, e := range r.entries(n, key) {
			if i > 0 {
				out = append(out, ',')
			}
			r.charge(key, len(e.name)/bytesPerValue)
			out = r.appendJSON(append(appendJSONString(out, e.name), ':'), e.value, key)
		}
		return append(out, '}')
	case yaml.SequenceNode:
		out = append(out, '[')
		for i, it := range n.Content {
			if i > 0 {
				out = append(out, ',')
			}
			out = r.appendJSON(out, it, key)
		}
		return append(out, ']')
	default:
		text, _ := r.text(n, key)
		if n.Style != 0 {
			return appendJSONString(out, text)
		}
		return appendPlainJSON(out, text)
	}
}

// appendPlainJSON types an unquoted scalar. What only old YAML takes for a
// number or a date, such as 007 or 2025-01-31, stays text.
func appendPlainJSON(out []byte, text string) []byte {
	plain := yaml.Node{Kind: yaml.ScalarNode, Value: text}
	switch plain.ShortTag() {
	case "!!null":
		return append(out, "null"...)
	case "!!bool":
		return append(out, strings.ToLower(text)...)
	case "!!int", "!!float":
		number := strings.TrimPrefix(text, "+")
		if whole, fraction, ok := strings.Cut(number, "."); ok && (whole == "" || whole == "-") {
			number = whole + "0." + fraction
		}
		if json.Valid([]byte(number)) {
			return append(out, number...)
		}
	}
	return appendJSONString(out, text)
}

func appendJSONString(out []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // a string always encodes
	return append(out, quoted...)
}
